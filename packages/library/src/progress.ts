import { EventEmitter, once } from "node:events";
import type { CheckpointEntries, CheckpointStore, HeldCheckpoint, Json, Position, SourceSession } from "@rowtide/core";
import { type Mark, Marks } from "./marks.ts";
import type { StateFile } from "./state-file.ts";

/** One change that was sent to the program. */
export interface Ticket {
  readonly number: number;
  /** None for a copied row, whose id differs with each copy. */
  readonly place: { readonly mark: Mark; readonly serial: number } | undefined;
  isAcknowledged: boolean;
  next?: Ticket;
  /** What can be stored once this change and all before it are acknowledged. */
  unlocks?: { readonly commit: number; readonly entries: CheckpointEntries; confirm?: () => void };
}

/**
 * Holds back the engine's checkpoints, and what it tells the source, until the program has acknowledged all before
 * them. The engine reads on meanwhile, so a program may gather changes and acknowledge them together.
 */
export class Progress implements CheckpointStore {
  /** The last position that the source may forget. */
  confirmed: Position | undefined;
  private readonly file: StateFile;
  private readonly signal: AbortSignal;
  private readonly events = new EventEmitter();
  /** The checkpoint as the engine has it. */
  private readonly latest: Map<string, Json>;
  private marks = new Marks("", undefined);
  private commits = 0;
  /** The end of the unbroken run of acknowledged changes. */
  private settled: Ticket = { number: 0, place: undefined, isAcknowledged: true };
  private last = this.settled;
  /** The last change before the latest commit. */
  private boundary = this.settled;

  constructor(file: StateFile, signal: AbortSignal) {
    this.file = file;
    this.signal = signal;
    this.latest = new Map(Object.entries(file.state.checkpoint));
  }

  /** How many changes are acknowledged, up to the first that is not. */
  get settledCount(): number {
    return this.settled.number;
  }

  get isAllSettled(): boolean {
    return this.isSettled(this.last);
  }

  begin(settings: string): void {
    this.marks = new Marks(settings, this.file.state.acknowledged);
  }

  /** Null for a change that the program has had already. `id` is null for a copied row. */
  issue(id: string | null): Ticket | null {
    const place = id === null ? undefined : this.marks.note(id, this.commits + 1);
    if (place === null) return null;
    this.last.next = { number: this.last.number + 1, place, isAcknowledged: false };
    this.last = this.last.next;
    return this.last;
  }

  /** The next checkpoint covers the changes so far. */
  beginCommit(): void {
    this.commits++;
    this.boundary = this.last;
  }

  caughtUp(): void {
    this.marks.expectNoMore(this.commits + 1);
  }

  acknowledge(ticket: Ticket): Promise<void> {
    ticket.isAcknowledged = true;
    let hasNews = false;
    while (this.settled.next?.isAcknowledged) {
      const done = this.settled.next;
      // A program that keeps one change must not keep all later ones with it.
      this.settled.next = undefined;
      this.settled = done;
      if (done.place) done.place.mark.acknowledged = done.place.serial;
      if (done.unlocks) this.store(done.unlocks).then(done.unlocks.confirm, () => {});
      hasNews ||= done.place !== undefined || done.unlocks !== undefined;
    }
    this.events.emit("settled");
    return hasNews ? this.flush() : Promise.resolve();
  }

  flush(): Promise<void> {
    return this.file.update({ acknowledged: this.marks });
  }

  async open(): Promise<HeldCheckpoint> {
    this.marks.expectRepeats(this.commits);
    return { entries: new Map(this.latest), save: (entries) => this.save(entries), close: async () => {} };
  }

  /** The session, with acknowledgements that wait for the checkpoint before them to be stored. */
  holdingBack(session: SourceSession): SourceSession {
    const acknowledge = async (position: Position): Promise<void> => {
      const confirm = (): void => {
        this.confirmed = position;
        session.acknowledge(position).catch(() => {});
      };
      if (this.isSettled(this.boundary)) await this.flush().then(confirm);
      else if (this.boundary.unlocks) this.boundary.unlocks.confirm = confirm;
    };
    return new Proxy(session, {
      get(_, name: keyof SourceSession) {
        const member = name === "acknowledge" ? acknowledge : session[name];
        return typeof member === "function" ? member.bind(session) : member;
      },
    });
  }

  private async save(entries: CheckpointEntries): Promise<void> {
    if (entries.size === 0) return;
    const { boundary, commits: commit } = this;
    // A stream's changes can come again only if its start is stored, so none may be sent before.
    const startsStream = [...entries].some(([name, state]) => isStarted(state) && !isStarted(this.latest.get(name)));
    while (startsStream && !this.isSettled(boundary)) await once(this.events, "settled", { signal: this.signal });
    for (const [name, value] of entries) this.latest.set(name, value);
    if (this.isSettled(boundary)) return this.store({ commit, entries });
    boundary.unlocks = { commit, entries: new Map([...(boundary.unlocks?.entries ?? []), ...entries]) };
  }

  private store({ commit, entries }: NonNullable<Ticket["unlocks"]>): Promise<void> {
    this.marks.storedCommit = commit;
    void this.flush();
    return this.file.store(entries);
  }

  private isSettled({ number }: Ticket): boolean {
    return number <= this.settled.number;
  }
}

/** Whether a checkpoint's entry is that of a stream which takes the log's changes. */
function isStarted(entry: Json | undefined): boolean {
  const { live, staged, cursor } = Object(entry);
  return Boolean(live || staged) && !cursor;
}
