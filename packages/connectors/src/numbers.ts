export function doubleText(value: number): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

/** The fewest digits, from six up, that read back as this 32-bit value. */
export function floatText(value: number): string {
  for (let digits = 6; value !== 0 && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    // Right between two floats, a reader that rounds once and one that rounds twice would differ.
    const margin = short * Number.EPSILON;
    if (Math.fround(short - margin) === value && Math.fround(short + margin) === value) return String(short);
  }
  return doubleText(value);
}

/** A decimal number's parts as they were printed. Any may be empty. */
interface Printed {
  readonly sign?: string;
  readonly whole: string;
  readonly fraction: string;
  readonly exponent: number;
}

/** Every digit, with no exponent, no leading zeros and no sign on zero. */
export function plainDecimal({ sign, whole, fraction, exponent }: Printed): string {
  const point = whole.length + exponent;
  const digits = "0".repeat(Math.max(-point, 0)) + (whole + fraction).padEnd(point, "0");
  const [before, after] = [digits.slice(0, Math.max(point, 0)), digits.slice(Math.max(point, 0))];
  const minus = sign === "-" && /[1-9]/.test(digits) ? "-" : "";
  return `${minus}${before.replace(/^0+/, "") || "0"}${after && `.${after}`}`;
}
