import type { ByteWriter } from "@rowtide/core";

const GROUP_DIGITS = 9;
/** By the number of digits in a group. */
const GROUP_BYTES = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

function digitsSize(digits: number): number {
  return Math.floor(digits / GROUP_DIGITS) * 4 + GROUP_BYTES[digits % GROUP_DIGITS]!;
}

export function decimalSize(precision: number, scale: number): number {
  return digitsSize(precision - scale) + digitsSize(scale);
}

/**
 * A DECIMAL is stored as big-endian groups of nine digits, counted outwards from the point. The first bit is set
 * when it is positive, and every bit of a negative one is inverted.
 */
export function writeDecimal(data: ByteWriter, source: Buffer, start: number, precision: number, scale: number): void {
  const mask = source[start]! & 0x80 ? 0 : 0xff;
  if (mask) data.byte(0x2d);
  const digitsStart = data.length;
  let at = start;
  for (let left = precision; left > 0; ) {
    const whole = left - scale;
    const digits = whole > 0 ? whole % GROUP_DIGITS || GROUP_DIGITS : Math.min(left, GROUP_DIGITS);
    let group = 0;
    for (const end = at + GROUP_BYTES[digits]!; at < end; at++) {
      group = (group << 8) | (source[at]! ^ mask ^ (at === start ? 0x80 : 0));
    }
    if (whole === 0) {
      if (data.length === digitsStart) data.byte(0x30);
      data.byte(0x2e);
    }
    if (data.length > digitsStart) data.digits(group, digits);
    else if (group > 0) data.integer(group);
    left -= digits;
  }
  if (data.length === digitsStart) data.byte(0x30);
}
