//! PromptScript: any text is checked, surveyed, formatted and run without a panic, and formatting keeps its meaning.
#![no_main]

#[expect(dead_code, reason = "it is the tests' driver, with their assertions")]
#[path = "../../crates/script/tests/it/world.rs"]
mod world;

use promptscript_core::{Limits, Source};
use promptscript_script::{declarations, format, survey};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let limits = Limits { loop_iterations: 200, output_size: 20_000, memory: 1 << 20, ..Limits::default() };
    let (project, source) = (world::Project { limits, ..Default::default() }, Source::new("main.pscript", text));
    project.check(text).diagnostics.iter().take(3).for_each(|found| drop(found.to_string()));
    _ = (declarations(&source), survey::survey(&source, &project, text.len() / 2));

    let Ok(tidy) = format(&source) else { return };
    assert_eq!(format(&Source::new("main.pscript", tidy.as_str())).expect("it can be read again"), tidy);
    // Messages quote the layout, so they are left out.
    let behaviour = |text: &str| {
        let ran = project.run(text);
        (ran.events.len(), ran.calls.len(), ran.millis, ran.end.split(' ').next().map(String::from))
    };
    assert_eq!(behaviour(text), behaviour(&tidy));
});
