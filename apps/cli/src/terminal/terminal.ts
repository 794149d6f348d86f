import { tableId } from "@rowtide/core";
import { drawBars, type TableProgress } from "./bars.ts";

const FRAME_MS = 100;
const [NO_WRAP, WRAP] = ["\x1b[?7l", "\x1b[?7h"];

/** A table's name or a row's key must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, "\ufffd");
}

/** Results go to standard output. All else goes to standard error, with progress bars below it on a terminal. */
export class Terminal {
  private readonly json: boolean;
  private readonly hasBars: boolean;
  private readonly tables = new Map<string, TableProgress>();
  private drawn: readonly string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private tick = 0;

  constructor(json: boolean) {
    this.json = json;
    this.hasBars = !json && process.stderr.isTTY && process.env.TERM !== "dumb";
  }

  /** A result in words, which --json replaces. */
  say(text: string): void {
    if (!this.json) this.print(process.stdout, text);
  }

  /** A result in words that a person must see even with --json, where it becomes a note. */
  insist(text: string): void {
    this.print(this.json ? process.stderr : process.stdout, text);
  }

  note(text: string): void {
    this.print(process.stderr, text);
  }

  progress(connection: string, table: TableProgress): void {
    if (!this.hasBars) return;
    this.tables.set(connection + tableId(table), table);
    if (this.timer) return;
    this.timer = setInterval(() => this.draw(), FRAME_MS);
    this.draw();
  }

  /** Leaves the bars standing as they are now. */
  settle(): void {
    if (this.timer) this.draw();
    clearInterval(this.timer);
    [this.timer, this.drawn] = [undefined, []];
    this.tables.clear();
  }

  private print(stream: NodeJS.WriteStream, text: string): void {
    const { drawn } = this;
    this.show([]);
    stream.write(`${printable(text)}\n`);
    this.show(drawn);
  }

  private draw(): void {
    const lines = drawBars([...this.tables.values()], process.stderr.rows || 24, this.tick++);
    this.show(lines.map((line) => printable(line).replaceAll("\n", " ")));
  }

  private show(lines: readonly string[]): void {
    if (lines.join() === this.drawn.join()) return;
    const erase = this.drawn.length > 0 ? `\r\x1b[${this.drawn.length}A\x1b[J` : "";
    // A line that wrapped would take more rows than the next frame erases.
    process.stderr.write(`${erase}${NO_WRAP}${lines.map((line) => `${line}\n`).join("")}${WRAP}`);
    this.drawn = lines;
  }
}
