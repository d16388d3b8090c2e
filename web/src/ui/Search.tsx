type Props = { label: string; placeholder?: string; value: string; onChange(value: string): void };

/** A field that narrows a list as it is typed in. */
export function Search({ label, placeholder = label, value, onChange }: Props) {
  return (
    <input
      class="input"
      type="search"
      aria-label={label}
      placeholder={placeholder}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
