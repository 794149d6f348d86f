/** The canonical `timestamptz` text of an instant in microseconds since 1970. */
export function formatInstant(microseconds: number): string {
  const seconds = Math.floor(microseconds / 1e6);
  const iso = new Date(seconds * 1000).toISOString();
  const fraction = `.${String(microseconds - seconds * 1e6).padStart(6, "0")}`.replace(/\.?0*$/, "");
  return `${iso.slice(0, 10)} ${iso.slice(11, 19)}${fraction}+00`;
}

export function nowInMicroseconds(): number {
  return Date.now() * 1000;
}
