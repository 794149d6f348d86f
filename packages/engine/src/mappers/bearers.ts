import { displayName, RowtideError, type StreamSettings, shortHash, type Table } from "@rowtide/core";
import { namesOf } from "../rows/columns.ts";
import type { Transition } from "../schema/lineage.ts";
import { hidesValues, MapperRules, neededColumns } from "./rules.ts";

/** A column that the mappers know by a name that it no longer has, or does not have yet. */
interface Bearer {
  readonly name: string;
  readonly column: string;
  /** Another column is now meant by the name. This one is only kept from arriving in the clear. */
  readonly former?: true;
}

/** How the names in a stream's mappers relate to its stored layout, where they are not simply its columns' names. */
export interface Bearers {
  /** Stands for the mappers that this was noted under. */
  readonly under: string;
  readonly renamed: readonly Bearer[];
  /** Names that no column is expected to have: it was dropped, or the log has yet to add it. */
  readonly vacant: readonly string[];
  /** Columns that were hidden, and that no mapper can name any more because the source has dropped them since. */
  readonly withheld: readonly string[];
}

const NONE: Bearers = { under: "", renamed: [], vacant: [], withheld: [] };

function has({ columns }: Table, name: string): boolean {
  return columns.some((column) => column.name === name);
}

/** The column that is meant by a name in the mappers. */
export function columnMeant(name: string, table: Table, { renamed }: Bearers = NONE): string | undefined {
  const { column } = renamed.find((bearer) => bearer.name === name && !bearer.former) ?? { column: name };
  return [column, name].find((candidate) => has(table, candidate));
}

/** Follows the columns that a stream's mappers name through changes of its table. */
export class BearerTracker {
  readonly rules: MapperRules;
  private readonly settings: StreamSettings;
  private readonly needed: readonly string[];
  private readonly names: readonly string[];
  private readonly under: string;

  constructor(settings: StreamSettings) {
    this.settings = settings;
    this.rules = new MapperRules(settings);
    this.needed = neededColumns(settings, this.rules);
    this.names = [...new Set([...this.rules.treatments.keys(), ...this.needed])];
    this.under = shortHash(JSON.stringify([[...this.names].sort(), this.rules.condition]));
  }

  /** For a stream's first layout. */
  begin(table: Table): Bearers | undefined {
    const vacant = this.names.filter((name) => !has(table, name));
    for (const name of vacant) this.requireHarmlessLoss(name, namesOf(table.columns));
    return this.noted({ ...NONE, vacant });
  }

  carry(transition: Transition, stored: Bearers = NONE): Bearers | undefined {
    const { from, to } = transition;
    const renamed = this.names.flatMap((name) => {
      const meant = columnMeant(name, from, stored);
      const earlier = stored.renamed.flatMap((bearer) => (bearer.name === name ? bearer.column : []));
      return [...new Set([...earlier, name])].flatMap((before): Bearer[] => {
        const column = transition.successorOf(before);
        if (column === undefined || column === name) return [];
        return [before === meant ? { name, column } : { name, column, former: true }];
      });
    });
    const withheld = stored.withheld
      .flatMap((column) => transition.successorOf(column) ?? [])
      .filter((column) => !this.hides(column));
    const next = { ...NONE, renamed, withheld };
    const expected = stored.vacant.filter((name) => !has(to, name));
    const lost = this.names.filter((name) => !expected.includes(name) && columnMeant(name, to, next) === undefined);
    const added = namesOf(to.columns).filter((name) => transition.originOf(name) === undefined);
    for (const name of lost) this.requireHarmlessLoss(name, added);
    return this.noted({ ...next, vacant: [...expected, ...lost] });
  }

  /**
   * Settings name columns as they are now, and a stream that is behind has yet to see them get those names. `hidden`
   * are the stored layout's columns that were kept from arriving in the clear so far.
   */
  review(ahead: Transition, hidden: readonly string[], stored: Bearers = NONE): Bearers | undefined {
    const { from, to } = ahead;
    const isEdited = stored.under !== this.under;
    const renamed = stored.renamed
      .filter(({ name }) => this.names.includes(name))
      .map((bearer): Bearer => (isEdited && has(from, bearer.name) ? { ...bearer, former: true } : bearer));
    const vacant = stored.vacant.filter((name) => this.names.includes(name));
    for (const name of this.names) {
      if (columnMeant(name, from, { ...NONE, renamed }) !== undefined) continue;
      if (!has(to, name) && this.needed.includes(name)) throw this.gone(name);
      if (!has(to, name)) continue;
      const column = ahead.originOf(name) ?? ahead.likelyOriginOf(name);
      if (column !== undefined) renamed.push({ name, column });
      if (!vacant.includes(name)) vacant.push(name);
    }
    const isGuarded = (column: string): boolean =>
      [column, ...renamed.flatMap((bearer) => (bearer.column === column ? bearer.name : []))].some((name) =>
        this.hides(name),
      );
    const withheld = hidden.filter((column) => ahead.successorOf(column) === undefined && !isGuarded(column));
    return this.noted({ ...NONE, renamed, vacant, withheld });
  }

  private hides(name: string): boolean {
    return hidesValues(this.rules.treatmentOf(name));
  }

  private noted({ renamed, vacant, withheld }: Bearers): Bearers | undefined {
    if (renamed.length + vacant.length + withheld.length === 0) return undefined;
    return { under: this.under, renamed, vacant, withheld };
  }

  /** Not every source tells of a rename, and a column can also be replaced by a copy of it. */
  private requireHarmlessLoss(name: string, added: readonly string[]): void {
    if (this.needed.includes(name)) throw this.gone(name);
    const suspects = this.settings.selectedFields ? [] : added.filter((column) => !this.hides(column));
    if (this.hides(name) && suspects.length > 0)
      throw this.gone(name, ` Its values may now be in ${suspects.slice(0, 5).join(" or ")}, unhidden.`);
  }

  private gone(name: string, more = ""): RowtideError {
    const problem = `${displayName(this.settings)} no longer has the column ${name}, which its settings name.${more}`;
    return new RowtideError("MAPPED_FIELD_GONE", problem, {
      hint: "Edit the stream: name the column as it is called now, or remove what refers to it.",
    });
  }
}
