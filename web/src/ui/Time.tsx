import { useEffect, useState } from "preact/hooks";
import { date, relative } from "../format";

/** The time now. The component is drawn again every so many milliseconds. */
export function useNow(every: number): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), every);
    return () => clearInterval(timer);
  }, [every]);
  return Date.now();
}

/** A time as its distance from now, with the date as its tooltip. */
export function Time({ at }: { at: string }) {
  const now = useNow(Math.abs(Date.parse(at) - Date.now()) < 90_000 ? 1000 : 20_000);
  return (
    <time dateTime={at} title={date(at)}>
      {relative(at, now)}
    </time>
  );
}
