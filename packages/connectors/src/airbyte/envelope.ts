import { endOfObject, endOfValue, holdsAt, type MemberVisitor, skipSpace } from "@rowtide/airbyte";

const [TYPE, RECORD, IS_RECORD, STREAM, NAMESPACE, DATA, META] = [
  ...["type", "record", "RECORD", "stream", "namespace", "data", "meta"].map((word) => Buffer.from(`"${word}"`)),
] as [Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer];

/** Where the parts of one RECORD lie in its line. It is found in one pass, and used again for the next. */
export class Envelope {
  line: Buffer = Buffer.alloc(0);
  /** For each field of the data: the start and end of its quoted name, and of its value. */
  readonly fields: number[] = [];
  fieldCount = 0;
  /** A part that is missing starts and ends at 0. */
  streamStart = 0;
  streamEnd = 0;
  namespaceStart = 0;
  namespaceEnd = 0;
  dataStart = 0;
  dataEnd = 0;
  metaStart = 0;
  private isRecord = false;

  /** If the line at `start` is a whole RECORD, returns where its `\n` is, and otherwise -1. */
  scan(lines: Buffer, start: number): number {
    this.line = lines;
    this.isRecord = false;
    this.fieldCount = this.streamStart = this.streamEnd = this.namespaceStart = this.namespaceEnd = 0;
    this.dataStart = this.dataEnd = this.metaStart = 0;
    const end = endOfObject(lines, skipSpace(lines, start), this.inMessage);
    if (end < 0 || !this.isRecord || this.dataEnd === 0 || lines[this.streamStart] !== 0x22) return -1;
    const last = skipSpace(lines, end);
    return lines[last] === 0x0a ? last : -1;
  }

  private readonly inMessage: MemberVisitor = (nameStart, nameEnd, start) => {
    const { line } = this;
    if (holdsAt(line, nameStart, nameEnd, RECORD)) return endOfObject(line, start, this.inRecord);
    const end = endOfValue(line, start);
    if (holdsAt(line, nameStart, nameEnd, TYPE)) this.isRecord = holdsAt(line, start, end, IS_RECORD);
    return end;
  };

  private readonly inRecord: MemberVisitor = (nameStart, nameEnd, start) => {
    const { line } = this;
    if (holdsAt(line, nameStart, nameEnd, DATA)) {
      this.dataStart = start;
      this.dataEnd = endOfObject(line, start, this.inData);
      return this.dataEnd;
    }
    const end = endOfValue(line, start);
    if (holdsAt(line, nameStart, nameEnd, STREAM)) {
      this.streamStart = start;
      this.streamEnd = end;
    } else if (holdsAt(line, nameStart, nameEnd, NAMESPACE)) {
      this.namespaceStart = start;
      this.namespaceEnd = end;
    } else if (holdsAt(line, nameStart, nameEnd, META) && line[start] === 0x7b) this.metaStart = start;
    return end;
  };

  private readonly inData: MemberVisitor = (nameStart, nameEnd, start) => {
    const { fields } = this;
    const at = this.fieldCount++ * 4;
    const end = endOfValue(this.line, start);
    fields[at] = nameStart;
    fields[at + 1] = nameEnd;
    fields[at + 2] = start;
    fields[at + 3] = end;
    return end;
  };
}
