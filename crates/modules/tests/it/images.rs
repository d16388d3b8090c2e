use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgba, RgbaImage};
use promptscript_core::Host;

use super::*;

/// A half-transparent orange image with a white pixel at its top left.
pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut image = RgbaImage::from_pixel(width, height, Rgba([200, 100, 0, 128]));
    image.put_pixel(0, 0, Rgba([255; 4]));
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn drawn() -> ResponseTemplate {
    answer(
        200,
        json!({ "created": 1, "data": [{ "b64_json": BASE64_STANDARD.encode(png(4, 3)), "revised_prompt": "A fox" }] }),
    )
}

fn bench(server: &MockServer, model: &str) -> Bench {
    Bench::new(
        json!({ "image_generator": { "url": format!("{}/v1", server.uri()), "model": model, "key_env": KEY_ENV } }),
    )
}

async fn edit(bench: &Bench, bytes: &[u8], params: Json) -> CallResult {
    bench.call("image_editor", bench.create("photo.png", bytes).unwrap(), params).await
}

async fn edited(instruction: &str) -> RgbaImage {
    let bench = Bench::plain();
    let result = edit(&bench, &png(40, 20), json!({ "instruction": instruction })).await;
    image::load_from_memory(&bench.content(&result)).unwrap().into_rgba8()
}

#[tokio::test]
async fn generates_an_image_and_reports_its_real_size() {
    let server = serve([drawn()]).await;
    let bench = bench(&server, "flux");
    let result = bench.call("image_generator", "a fox", json!({ "width": 512, "height": 256, "steps": 20 })).await;
    assert_eq!((output(&result), bench.content(&result)), (json!("image.png"), png(4, 3)));
    assert_eq!(
        ["width", "height", "revised_prompt"].map(|key| metadata(&result, key)),
        [json!(4), json!(3), json!("A fox")]
    );
    let request = &requests(&server).await[0];
    assert_eq!(
        (request.url.path(), &request.headers["authorization"]),
        ("/v1/images/generations", &format!("Bearer {KEY}").parse().unwrap())
    );
    let sent =
        json!({ "prompt": "a fox", "size": "512x256", "steps": 20, "model": "flux", "response_format": "b64_json" });
    assert_eq!(request.body_json::<Json>().unwrap(), sent);
}

#[tokio::test]
async fn a_server_without_steps_still_draws_and_that_is_reported() {
    let unknown =
        json!({ "error": { "message": "Unknown parameter: 'steps'.", "param": "steps", "code": "unknown_parameter" } });
    let server = serve([answer(400, unknown), drawn()]).await;
    let result = bench(&server, "gpt-image-1").call("image_generator", "a fox", json!({ "steps": 20 })).await;
    assert_eq!(metadata(&result, "ignored"), json!(["steps"]));
    assert_eq!(
        requests(&server).await[1].body_json::<Json>().unwrap(),
        json!({ "prompt": "a fox", "model": "gpt-image-1" })
    );
}

#[tokio::test]
async fn refusals_and_empty_replies_are_failures() {
    let error =
        |status, message: &str, code: &str| answer(status, json!({ "error": { "message": message, "code": code } }));
    let cases = [
        (error(400, "Rejected by the safety system", "moderation_blocked"), "safety system", false),
        (error(400, "steps must be between 1 and 4", ""), "between 1 and 4", false),
        (error(429, "Slow down", "rate_limit_exceeded"), "Slow down", true),
        (error(429, "No credit", "insufficient_quota"), "No credit", false),
        (error(200, "Upstream failed", ""), "Upstream failed", false),
        (answer(200, json!({ "data": [] })), "gave no image", false),
        (answer(200, json!({ "data": [{ "b64_json": "aGVsbG8=" }] })), "not a PNG", false),
    ];
    for (response, words, retryable) in cases {
        let server = serve([response]).await;
        let result = bench(&server, "flux").call("image_generator", "a fox", json!({ "steps": 9 })).await;
        fails(&result, words);
        assert_eq!(result.retryable(), retryable, "{words}");
    }
}

#[tokio::test]
async fn a_link_is_followed_on_the_same_server_only() {
    let (elsewhere, link) = (serve([]).await, |url: &str| answer(200, json!({ "data": [{ "url": url }] })));
    let server =
        serve([link("/made/1.png"), ResponseTemplate::new(200).set_body_bytes(png(4, 3)), link(&elsewhere.uri())])
            .await;
    let bench = bench(&server, "flux");
    assert_eq!(bench.content(&bench.call("image_generator", "a fox", json!({})).await), png(4, 3));
    fails(&bench.call("image_generator", "a fox", json!({})).await, "only its own links");
    assert!(requests(&elsewhere).await.is_empty());
}

#[tokio::test]
async fn colours_change_locally_and_transparency_stays() {
    let cases = [
        ("make the image darker", [140, 70, 0, 128]),
        ("Darken it by 50%.", [100, 50, 0, 128]),
        ("Please make this photo a little bit brighter", [208, 123, 38, 128]),
        ("turn it black and white", [114, 114, 114, 128]),
        ("convert to grayscale, then reduce the brightness by 50 percent", [57, 57, 57, 128]),
    ];
    for (instruction, colour) in cases {
        assert_eq!(edited(instruction).await.get_pixel(9, 9).0, colour, "{instruction}");
    }
    assert!((1..255).contains(&edited("blur it").await.get_pixel(1, 1).0[2]));
}

#[tokio::test]
async fn shapes_change_locally() {
    let cases = [
        ("resize to 10x30", (10, 30), None),
        ("make it 20 pixels wide", (20, 10), None),
        ("scale to 50%", (20, 10), None),
        ("crop it to a square", (20, 20), None),
        ("crop to 3:2", (30, 20), None),
        ("crop to 5x6 at 0, 0", (5, 6), Some((0, 0))),
        ("rotate 90 degrees", (20, 40), Some((19, 0))),
        ("rotate it counter-clockwise", (20, 40), Some((0, 39))),
        ("turn it upside down", (40, 20), Some((39, 19))),
        ("mirror and flip vertically", (40, 20), Some((39, 19))),
    ];
    for (instruction, size, white) in cases {
        let image = edited(instruction).await;
        assert_eq!(image.dimensions(), size, "{instruction}");
        assert!(white.is_none_or(|(x, y)| image.get_pixel(x, y).0 == [255; 4]), "{instruction}");
    }
    let result = edit(&Bench::plain(), &png(40, 20), json!({ "height": 5 })).await;
    assert_eq!((output(&result), metadata(&result, "width")), (json!("photo-edited.png"), json!(10)));
}

#[tokio::test]
async fn any_other_edit_goes_to_the_endpoint() {
    for instruction in
        ["make the sky darker", "do not blur it", "make it less dark", "rotate the car", "darken and add a hat"]
    {
        fails(
            &edit(&Bench::plain(), &png(4, 4), json!({ "instruction": instruction })).await,
            "[modules.image_generator]",
        );
    }
    let server = serve([drawn()]).await;
    let result = edit(&bench(&server, "flux"), &png(9, 9), json!({ "instruction": "add a hat" })).await;
    assert_eq!(metadata(&result, "width"), 4);
    let request = &requests(&server).await[0];
    let form = String::from_utf8_lossy(&request.body);
    assert_eq!(request.url.path(), "/v1/images/edits");
    assert!(
        form.contains("name=\"prompt\"\r\n\r\nadd a hat") && form.contains("name=\"image\"; filename=\"photo.png\"")
    );
}

#[tokio::test]
async fn sizes_are_checked_before_any_pixel_is_made() {
    let bench = Bench::plain();
    let say = |instruction: &str| json!({ "instruction": instruction });
    fails(&edit(&bench, &png(4, 4), say("resize to 1000000000x9")).await, "outside the limit");
    fails(&edit(&bench, &png(4, 4), say("resize to 0x0")).await, "outside the limit");
    fails(&edit(&bench, &png(4, 4), say("crop to 9x9")).await, "does not fit");
    fails(&edit(&bench, &png(4, 4)[..40], say("blur")).await, "damaged");
    fails(&edit(&bench, &png(4, 4), json!({})).await, "say what to change");
    let vast = b"GIF89a\xff\xff\xff\xff\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";
    fails(&edit(&bench, vast, say("blur")).await, "65535x65535 is outside the limit");
}

#[tokio::test]
async fn any_angle_is_turned_locally_with_nothing_cut_off() {
    let image = edited("rotate by 30 degrees").await;
    assert_eq!(image.dimensions(), (45, 37));
    // Clockwise, the left end rises.
    assert_eq!([(10, 8), (34, 4)].map(|(x, y)| image.get_pixel(x, y).0[3] > 0), [true, false]);

    let (bench, mut jpeg) = (Bench::plain(), Cursor::new(Vec::new()));
    image::RgbImage::new(20, 20).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    let result = edit(&bench, jpeg.get_ref(), json!({ "instruction": "rotate 45" })).await;
    assert!(image::load_from_memory(&bench.content(&result)).unwrap().into_rgb8().get_pixel(0, 0).0[0] > 200);
}

#[tokio::test]
async fn a_gif_goes_to_the_model_as_a_png() {
    let (server, mut gif) = (serve([drawn()]).await, Cursor::new(Vec::new()));
    RgbaImage::new(4, 4).write_to(&mut gif, ImageFormat::Gif).unwrap();
    let bench = bench(&server, "gpt-image-1");
    let file = bench.create("logo.gif", gif.get_ref()).unwrap();
    output(&bench.call("image_editor", file, json!({ "instruction": "add a hat" })).await);
    let form = String::from_utf8_lossy(&requests(&server).await[0].body).into_owned();
    assert!(form.contains("filename=\"logo.png\"") && form.contains("PNG\r\n") && !form.contains("GIF8"));
}

#[tokio::test]
async fn a_wide_strip_becomes_a_tall_one_without_the_square_between_them() {
    let bench = Bench::plain();
    let result = edit(&bench, &png(16_384, 1), json!({ "instruction": "resize to 1x16384" })).await;
    assert_eq!(image::load_from_memory(&bench.content(&result)).unwrap().into_rgba8().dimensions(), (1, 16_384));
}
