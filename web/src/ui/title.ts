import { useEffect } from "preact/hooks";

/** Names the browser's tab after the screen. */
export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · PromptScript`;
  }, [title]);
}
