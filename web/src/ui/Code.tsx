import { useEffect, useMemo } from "preact/hooks";
import { Store, useStore } from "../store";
import { CopyButton } from "./Button";
import { LongText } from "./LongText";

const highlighter = new Store<typeof import("./highlight") | null>(null);

type Props = { text: string; language?: string };

/** Code in colour, and plain until the highlighter has loaded. */
export function Highlighted({ text, language }: Props) {
  const loaded = useStore(highlighter);
  useEffect(() => {
    if (!loaded) import("./highlight").then((module) => highlighter.set(module), console.warn);
  }, [loaded]);
  return useMemo(() => <code>{loaded?.highlight(text, language) ?? text}</code>, [loaded, text, language]);
}

/** A block of code that can be copied. `pscript` and `idyllic` are languages too. */
export function Code({ text, language }: Props) {
  return (
    <div class="code">
      <LongText text={text.trimEnd()} class="lines">
        {(shown) => <Highlighted text={shown} language={language} />}
      </LongText>
      <CopyButton text={text} />
    </div>
  );
}
