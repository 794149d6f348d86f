/** How far one table's changes in one transaction have come, by their serial numbers there. */
export interface Mark {
  sent: number;
  acknowledged: number;
  /** Changes up to this one were sent by an earlier attempt or run, and are passed over. */
  repeated: number;
  /** The first commit whose checkpoint lies after the transaction. Infinity until that is known. */
  commit: number;
}

interface StoredMarks {
  /** Stands for the settings that the changes were numbered under: a row filter, for one, changes the numbers. */
  readonly settings: string;
  readonly serials: readonly (readonly [stem: string, serial: number])[];
}

/**
 * The changes past the checkpoint that the program has had. A checkpoint lies between batches of whole transactions,
 * so without these a program that stops within one would get all of it again, and might never advance.
 */
export class Marks {
  /** The last commit whose checkpoint is stored. */
  storedCommit = 0;
  private readonly settings: string;
  private readonly marks = new Map<string, Mark>();

  constructor(settings: string, stored: unknown) {
    const earlier = stored as StoredMarks | undefined;
    this.settings = settings;
    for (const [stem, serial] of earlier?.settings === settings ? earlier.serials : []) {
      this.marks.set(stem, { sent: serial, acknowledged: serial, repeated: serial, commit: Number.POSITIVE_INFINITY });
    }
  }

  /** Notes a change that `commit` will cover, by its id. Null if the program has had it. */
  note(id: string, commit: number): { readonly mark: Mark; readonly serial: number } | null {
    // An id is `<table>-<transaction>-<place in the log>-<serial>`.
    const dash = id.lastIndexOf("-");
    const [stem, serial] = [id.slice(0, id.lastIndexOf("-", dash - 1)), Number(id.slice(dash + 1))];
    const mark = this.marks.get(stem) ?? { sent: -1, acknowledged: -1, repeated: -1, commit };
    this.marks.set(stem, mark);
    mark.commit = commit;
    if (serial <= mark.repeated) return null;
    mark.sent = serial;
    return { mark, serial };
  }

  /** The log is about to be read again from the checkpoint of `lastCommit`. */
  expectRepeats(lastCommit: number): void {
    for (const mark of this.marks.values()) {
      if (mark.commit > lastCommit) Object.assign(mark, { repeated: mark.sent, commit: Number.POSITIVE_INFINITY });
    }
  }

  /** The log is read to its end, so what has not come again never will. */
  expectNoMore(commit: number): void {
    for (const mark of this.marks.values()) mark.commit = Math.min(mark.commit, commit);
  }

  /** Called for each write of the state file, which is also the time to forget what its checkpoint covers. */
  toJSON(): StoredMarks {
    const serials: [string, number][] = [];
    for (const [stem, { commit, acknowledged }] of this.marks) {
      if (commit <= this.storedCommit) this.marks.delete(stem);
      else if (acknowledged >= 0) serials.push([stem, acknowledged]);
    }
    return { settings: this.settings, serials };
  }
}
