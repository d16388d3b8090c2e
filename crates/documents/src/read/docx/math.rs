//! Word's equations as TeX.

use crate::xml::Element;

/// The TeX of an element. A structure that is not known gives its parts in order.
pub fn tex(element: &Element) -> String {
    let part = |name| element.child(name).map(tex).unwrap_or_default();
    let joined = |name, between: &str| element.all(name).map(tex).collect::<Vec<_>>().join(between);
    let sign = |path, default: &str| element.value(path).map_or(default.into(), String::from);
    let scripts = || {
        let written = [('_', part("sub")), ('^', part("sup"))].into_iter().filter(|(_, script)| !script.is_empty());
        written.map(|(mark, script)| format!("{mark}{{{script}}}")).collect::<String>()
    };
    match element.name() {
        "t" => element.text.to_string(),
        "del" => String::new(),
        "f" => format!("\\frac{{{}}}{{{}}}", part("num"), part("den")),
        "sSup" | "sSub" | "sSubSup" => part("e") + &scripts(),
        "rad" => match part("deg") {
            degree if degree.is_empty() => format!("\\sqrt{{{}}}", part("e")),
            degree => format!("\\sqrt[{degree}]{{{}}}", part("e")),
        },
        "nary" => format!("{}{} {}", sign(&["naryPr", "chr"], "∫"), scripts(), part("e")),
        "d" => sign(&["dPr", "begChr"], "(") + &joined("e", ", ") + &sign(&["dPr", "endChr"], ")"),
        "limLow" => format!("{}_{{{}}}", part("e"), part("lim")),
        "func" => format!("{} {}", part("fName"), part("e")),
        "m" => format!("\\begin{{matrix}}{}\\end{{matrix}}", joined("mr", " \\\\ ")),
        "mr" => joined("e", " & "),
        "eqArr" => joined("e", " \\\\ "),
        _ => element.children.iter().map(tex).collect(),
    }
}
