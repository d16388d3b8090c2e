export function Spinner() {
  return <span class="spinner" aria-hidden="true" />;
}

/** Stands in for a screen or a list. It fades in late, so that a quick load does not flicker. */
export function Loading() {
  return (
    <p class="loading" role="status">
      <Spinner /> Loading…
    </p>
  );
}

/** A bar. With no `percent` it only shows that work goes on. */
export function ProgressBar({ percent, label }: { percent: number | null; label: string }) {
  const now = percent === null ? undefined : Math.round(percent);
  return (
    <div class="bar" role="progressbar" aria-label={label} aria-valuenow={now}>
      <div style={percent === null ? undefined : { width: `${percent}%` }} />
    </div>
  );
}
