/** Values that Debezium gives as bytes or as a structure. Each function takes canonical text and returns JSON. */

const EWKB_HAS_SRID = 0x20000000;

function base64(bytes: Buffer): string {
  return `"${bytes.toString("base64")}"`;
}

function bytesOf(canonical: string): Buffer {
  return Buffer.from(canonical.slice("\\x".length), "hex");
}

/** Kafka Connect's Decimal: the digits without their point, as the shortest big-endian two's complement. */
export function unscaled(decimal: string, scale: number): string {
  const [whole, fraction = ""] = decimal.split(".");
  const value = BigInt(whole + fraction.padEnd(scale, "0"));
  const length = ((value < 0n ? ~value : value).toString(2).length >> 3) + 1;
  const hex = BigInt.asUintN(length * 8, value).toString(16);
  return base64(Buffer.from(hex.padStart(length * 2, "0"), "hex"));
}

export function variableScale(decimal: string): string {
  const scale = decimal.split(".")[1]?.length ?? 0;
  return `{"scale":${scale},"value":${unscaled(decimal, scale)}}`;
}

/** `-$1,234.50` as a decimal's text. */
export function moneyDigits(money: string): string {
  return money.replace(/[$,]/g, "");
}

export function littleEndianBytes(canonical: string): string {
  return base64(bytesOf(canonical).reverse());
}

export function littleEndianBits(bits: string): string {
  const bytes = Buffer.alloc(Math.ceil(bits.length / 8));
  for (let bit = 0; bit < bits.length; bit++) if (bits.at(-1 - bit) === "1") bytes[bit >> 3]! |= 1 << (bit & 7);
  return base64(bytes);
}

function shape(wkb: Buffer, srid: number, isPoint: boolean): string {
  const place = isPoint
    ? `"x":${JSON.stringify(wkb.readDoubleLE(5))},"y":${JSON.stringify(wkb.readDoubleLE(13))},`
    : "";
  return `{${place}"wkb":${base64(wkb)},"srid":${srid || null}}`;
}

/** MySQL stores the reference system's id before the little-endian WKB. */
export function mysqlShape(canonical: string, isPoint: boolean): string {
  const bytes = bytesOf(canonical);
  // A NOT NULL column that was added to a table with rows holds no bytes.
  return bytes.length === 0 ? "null" : shape(bytes.subarray(4), bytes.readUInt32LE(0), isPoint);
}

export function postgresPoint(text: string): string {
  const [x, y] = text.slice(1, -1).split(",");
  const wkb = Buffer.alloc(21, Buffer.from([1, 1, 0, 0, 0]));
  wkb.writeDoubleLE(Number(x), 5);
  wkb.writeDoubleLE(Number(y), 13);
  return shape(wkb, 0, true);
}

/** PostGIS prints extended WKB as hex. */
export function postgisShape(hex: string): string {
  const wkb = Buffer.from(hex, "hex");
  const word = (at: number): number => (wkb[0] === 1 ? wkb.readUInt32LE(at) : wkb.readUInt32BE(at));
  return shape(wkb, word(1) & EWKB_HAS_SRID ? word(5) : 0, false);
}

export function mysqlVector(canonical: string): string {
  return JSON.stringify([...new Float32Array(Uint8Array.from(bytesOf(canonical)).buffer)]);
}

/** `"a"=>"1", "b"=>NULL` as a string that holds a JSON object. */
export function hstoreJson(text: string): string {
  const quoted = (raw: string): string => JSON.stringify(raw.replace(/\\(.)/gs, "$1"));
  const pairs = [...text.matchAll(/"([^"\\]*(?:\\.[^"\\]*)*)"=>(?:NULL|"([^"\\]*(?:\\.[^"\\]*)*)")/gs)].map(
    ([, key, value]) => `${quoted(key!)}:${value === undefined ? "null" : quoted(value)}`,
  );
  return JSON.stringify(`{${pairs.join(",")}}`);
}
