import type { ComponentType } from "preact";
import { useResource } from "../api/hooks";
import { Problem } from "./Notice";
import { Loading } from "./Progress";

const MISSING = { code: "missing", message: "This part of the app could not be loaded.", hint: "Reload the page." };

/** A component whose code is fetched when it is first drawn. */
export function lazy<P extends object>(load: () => Promise<{ default: ComponentType<P> }>): ComponentType<P> {
  let Loaded: ComponentType<P> | undefined;
  return function Lazy(props: P) {
    const { data, error } = useResource("", load);
    Loaded ??= data?.default;
    if (Loaded) return <Loaded {...props} />;
    return error ? <Problem error={MISSING} /> : <Loading />;
  };
}
