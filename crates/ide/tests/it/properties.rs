//! What holds at any place of any text.

use promptscript_ide::{Position, Positions};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use crate::support::{DOCUMENT, Desk, SCRIPT};

fn config() -> ProptestConfig {
    ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    proptest::collection::vec(select(pieces.split('¦').collect::<Vec<_>>()), 0..14).prop_map(|pieces| pieces.concat())
}

#[test]
fn every_answer_about_a_broken_text_lies_within_it() {
    let desk = Desk::new();
    let script = "give ¦ to ¦desk¦.mod¦.¦-¦ with ¦tone¦=¦,¦$a¦$¦[¦]¦(¦)¦{¦}¦\"¦\n¦ ¦é¦😀¦on ¦type ¦:¦ as ¦import ¦1¦//¦workflow ¦'";
    let document =
        "@¦#¦desk¦translate¦.¦(¦)¦[¦]¦{¦}¦\"¦:¦,¦ ¦\n¦\n\n¦é¦😀¦-¦as¦returns¦watch ¦for each a in ¦<!--¦`¦\\¦load";
    for (name, pieces) in [(SCRIPT, script), (DOCUMENT, document)] {
        let check = |(text, at): (String, Index)| {
            desk.ask(name, &text, |draft, _, _| {
                let at = at.index(text.len() + 2);
                let problems = draft.problems();
                let fixes = problems.iter().flat_map(|it| &it.fixes).map(|it| it.span.clone());
                let spans = problems.iter().map(|it| it.span.clone()).chain(fixes).chain([draft.completions(at).span]);
                let spans =
                    spans.chain(draft.hover(at).map(|it| it.span)).chain(draft.outline().into_iter().map(|it| it.span));
                for span in spans {
                    prop_assert!(text.get(span.clone()).is_some(), "{span:?}");
                }
                Ok(())
            })
        };
        TestRunner::new(config()).run(&(soup(pieces), any::<Index>()), check).unwrap();
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn positions_count_utf16_and_lead_back(text in soup("a¦é¦😀¦\n¦\r\n¦\r"), at in any::<Index>()) {
        let (positions, at) = (Positions::new(&text), text.floor_char_boundary(at.index(text.len() + 1)));
        prop_assert_eq!(positions.utf16(at), text[..at].encode_utf16().count());
        prop_assert_eq!(positions.byte(positions.utf16(at)), at);
        prop_assume!(!(text[..at].ends_with('\r') && text[at..].starts_with('\n')));
        let before = text[..at].replace("\r\n", "\n");
        let lines: Vec<_> = before.split(['\n', '\r']).collect();
        let character = lines[lines.len() - 1].encode_utf16().count() as u32;
        prop_assert_eq!(positions.position(at), Position { line: lines.len() as u32 - 1, character });
        prop_assert_eq!(positions.offset(positions.position(at)), at);
    }
}
