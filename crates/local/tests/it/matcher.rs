//! The planner's matcher.

use promptscript_local::{Likeness, Matcher, Store};

use crate::support::{Shown, is_here, store};

const EXAMPLES: [&str; 4] = ["Draw a picture", "Translate this letter", "Show the town on a map", ""];

async fn compare(matcher: &Matcher, texts: &[&str], examples: &[&str]) -> Option<Vec<Likeness>> {
    let [texts, examples] = [texts, examples].map(|all| all.iter().map(ToString::to_string).collect());
    let compared = matcher.compare(texts, examples, &Shown::default()).await;
    compared.map_err(|fault| is_here(Err(fault))).ok()
}

/// The example that the pieces of a text are nearest to, all told.
fn nearest(likeness: &Likeness) -> usize {
    let total = |example: &usize| likeness.iter().map(|piece| piece[*example]).sum::<f32>();
    (0..likeness[0].len()).max_by(|a, b| total(a).total_cmp(&total(b))).unwrap()
}

#[tokio::test]
async fn words_meet_their_like_in_other_languages() {
    let matcher = Matcher::new(&Store::from_env()).unwrap();
    let texts = ["Zeichne ein Bild", "Переведи письмо", "在地图上显示", "Draw a picture", "", &"long ".repeat(5000)];
    let Some(found) = compare(&matcher, &texts, &EXAMPLES).await else { return };
    assert_eq!(found[..3].iter().map(nearest).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(found[3].iter().all(|piece| piece[0] > 0.999 && piece[3] == -1.0));
    assert!(found[4].is_empty() && found[5].len() < 100);

    assert_eq!(compare(&matcher, &texts[1..2], &EXAMPLES).await.unwrap()[0], found[1]);
    assert_eq!(nearest(&compare(&matcher, &texts[1..2], &EXAMPLES[1..]).await.unwrap()[0]), 0);
}

#[tokio::test]
async fn with_no_copy_and_no_connection_the_way_out_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let matcher = Matcher::new(&store(folder.path())).unwrap();
    let fault = matcher.compare(Vec::new(), Vec::new(), &Shown::default()).await.unwrap_err();
    assert!(fault.code == "model-unavailable" && fault.hint.unwrap().contains("with a connection"));
}
