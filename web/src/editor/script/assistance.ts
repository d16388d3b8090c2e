/** The checker's diagnostics, completions and explanations, as CodeMirror shows them. */

import { autocompletion, type CompletionSource } from "@codemirror/autocomplete";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import type { Extension } from "@codemirror/state";
import { type EditorView, hoverTooltip, ViewPlugin } from "@codemirror/view";
import { checkText, completeText, explainText, type TextProblem } from "../api";
import { follower } from "../follower";

function element(tag: string, text: string): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function diagnostic({ from, to, severity, message, hint, fixes }: TextProblem): Diagnostic {
  return {
    from,
    to,
    severity: severity === "note" ? "info" : severity,
    message: hint ? `${message}\n${hint}` : message,
    actions: fixes.map((fix) => ({
      name: fix.title,
      // The text may have moved since it was checked.
      apply: (view, now) =>
        view.dispatch({ changes: { from: fix.from + now - from, to: fix.to + now - from, insert: fix.text } }),
    })),
  };
}

/** Checks after every change, with no pause: only the wait for the last answer holds the next question back. */
function liveProblems(path: string, report: (problems: TextProblem[]) => void): Extension {
  return ViewPlugin.define((view: EditorView) => {
    const checks = follower(async () => {
      const { doc } = view.state;
      const problems = await checkText(path, doc.toString());
      if (view.state.doc !== doc || checks.isStopped) return;
      view.dispatch(setDiagnostics(view.state, problems.map(diagnostic)));
      report(problems);
    });
    checks.ask();
    return { update: ({ docChanged }) => docChanged && checks.ask(), destroy: checks.stop };
  });
}

function completions(path: string): CompletionSource {
  return async (context) => {
    if (!context.explicit && !context.matchBefore(/[\w$.@#]$|\b(to|with) $/)) return null;
    const found = await completeText(path, context.state.doc.toString(), context.pos).catch(() => undefined);
    if (!found) return null;
    return {
      from: found.from,
      options: found.items.map(({ label, kind, detail, documentation, text }) => ({
        label,
        type: kind,
        detail,
        info: documentation || undefined,
        apply: text,
      })),
      validFor: found.incomplete ? undefined : /^\$?\w*$/,
    };
  };
}

function explanations(path: string): Extension {
  return hoverTooltip(async ({ state }, pos) => {
    const found = await explainText(path, state.doc.toString(), pos).catch(() => null);
    if (!found) return null;
    const dom = Object.assign(document.createElement("div"), { className: "explanation" });
    dom.append(element("code", found.signature), element("p", found.documentation));
    return { pos: found.from, end: found.to, above: true, create: () => ({ dom }) };
  });
}

export function assistance(path: string, report: (problems: TextProblem[]) => void): Extension {
  return [
    liveProblems(path, report),
    autocompletion({ override: [completions(path)], icons: false }),
    explanations(path),
  ];
}
