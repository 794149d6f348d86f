import { divertLongFrames, LongMessage } from "@rowtide/core";

const HEADER_SIZE = 4;
/** A packet of this size is continued by the next. */
const FULL_PACKET = 0xffffff;

/** What mysql2 has in a connection, and its types leave out. */
interface Driver {
  packetParser: { execute(chunk: Buffer): void; readonly _reusablePacket?: { clone(): object } };
  handlePacket(packet: object): void;
}

/** Joins the packets of a long row or event in place of the driver. Call it between two commands. */
export function gatherLongPackets(connection: object): void {
  const driver = connection as Driver;
  const parser = driver.packetParser;
  const blank = parser._reusablePacket!.clone();
  let long: { readonly message: LongMessage; readonly sequenceId: number; numPackets: number } | null = null;
  const execute = divertLongFrames({
    headerSize: HEADER_SIZE,
    payloadSize: (bytes, header) => bytes[header]! | (bytes[header + 1]! << 8) | (bytes[header + 2]! << 16),
    divert(bytes, header, size) {
      if (size === FULL_PACKET) long ??= { message: new LongMessage(), sequenceId: bytes[header + 3]!, numPackets: 0 };
      return long?.message ?? null;
    },
    diverted({ bytes: buffer }, size) {
      const { sequenceId } = long!;
      const numPackets = ++long!.numPackets;
      if (size === FULL_PACKET) return;
      long = null;
      const packet = { sequenceId, numPackets, buffer, start: -HEADER_SIZE, offset: 0, end: buffer.length };
      driver.handlePacket(Object.assign(Object.create(blank), packet));
    },
    pass: (bytes) => parser.execute(bytes),
  });
  driver.packetParser = { execute };
}
