import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatTooNew, RowtideError, type Source } from "@rowtide/core";
import { replaceFile } from "@rowtide/destinations/files";
import {
  locateViews,
  prepareViews,
  type ViewDefinition,
  type ViewShape,
  ViewsDatabase,
  viewSource,
} from "@rowtide/views";
import { readEnvironment } from "../environment.ts";
import { tryClaimHome } from "../home.ts";
import { Stopper } from "../lifetime.ts";
import { runPrivateCluster } from "../private-cluster.ts";
import type { Terminal } from "../terminal/terminal.ts";
import { viewsFolderOf } from "./labels.ts";
import type { Pipelines } from "./pipelines.ts";
import { describeSlot } from "./slots.ts";

const FORMAT_VERSION = 1;

export interface KeptView {
  /** Stands for its entry in the file, as that was when it was last checked. */
  readonly digest: string;
  readonly definition: ViewDefinition;
  shape: ViewShape;
}

/** A connection that reads a view, and so has a slot in the views database. */
export interface ViewReader {
  readonly viewId: string;
  readonly ordinal: number;
}

/** What a file's runs have made in the views database. Each is noted before it is made. */
interface Ledger {
  readonly rowtideViews: number;
  /** By their keys in the file. */
  views: Record<string, KeptView>;
  /** The id of each source's feed, by the source's key. */
  sources: Record<string, string>;
  /** By the names of their state files. */
  readers: Record<string, ViewReader>;
}

const ledgerIn = (folder: string): string => join(folder, "views.json");

/** The views database of a file's runs, and the record of what is in it. One command has it at a time. */
export class ViewsHome {
  readonly database: ViewsDatabase;
  readonly ledger: Ledger;
  readonly folder: string;
  readonly isPrivate: boolean;
  private readonly lifetime: Stopper;
  private saving = Promise.resolve();

  private constructor(folder: string, database: ViewsDatabase, isPrivate: boolean, lifetime: Stopper) {
    const text = existsSync(ledgerIn(folder)) ? readFileSync(ledgerIn(folder), "utf8") : "{}";
    const stored = JSON.parse(text);
    if (stored.rowtideViews > FORMAT_VERSION) throw formatTooNew(ledgerIn(folder));
    const table = <Item>(given: object): Record<string, Item> => Object.assign(Object.create(null), given);
    const { views, sources, readers } = stored;
    this.ledger = {
      rowtideViews: FORMAT_VERSION,
      views: table(views),
      sources: table(sources),
      readers: table(readers),
    };
    this.folder = folder;
    this.database = database;
    this.isPrivate = isPrivate;
    this.lifetime = lifetime;
  }

  /** With no ROWTIDE_VIEWS_URL, a private cluster runs in the state's folder until this is closed. */
  static async open(stateFolder: string, signal: AbortSignal): Promise<ViewsHome> {
    const folder = viewsFolderOf(stateFolder);
    const { viewsUrl } = readEnvironment({ ROWTIDE_VIEWS_URL: process.env.ROWTIDE_VIEWS_URL });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, ".gitignore"), "*\n");
    const lifetime = new Stopper(signal);
    try {
      if (!tryClaimHome(folder, lifetime)) {
        throw new RowtideError("STATE_FILE_IN_USE", `Another run has taken the views in ${folder}.`, {
          hint: "Stop that one first. One run serves all of a file's connections that read views.",
        });
      }
      const location = locateViews({ viewsUrl, databaseUrl: viewsUrl ?? (await runPrivateCluster(folder, lifetime)) });
      await prepareViews(location);
      return new ViewsHome(folder, new ViewsDatabase(location.server), !viewsUrl, lifetime);
    } catch (error) {
      await lifetime.stop();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.lifetime.stop();
  }

  save(): Promise<void> {
    this.saving = this.saving.then(() => replaceFile(ledgerIn(this.folder), JSON.stringify(this.ledger)));
    return this.saving;
  }

  sourceOf({ definition: { id, name }, shape }: KeptView): Source {
    return viewSource(this.database.server).create({ name, shape }, id);
  }

  /** The view that a reader reads, as a source, and who the reader is to it. */
  readingOf(name: string): [Source, { connectionId: string; ordinal: number }] {
    const { viewId, ordinal } = this.ledger.readers[name]!;
    const view = Object.values(this.ledger.views).find(({ definition }) => definition.id === viewId)!;
    return [this.sourceOf(view), { connectionId: name, ordinal }];
  }

  /** Drops a connection's slot, if it has one here. */
  async release(name: string): Promise<void> {
    if (!this.ledger.readers[name]) return;
    const [source, reader] = this.readingOf(name);
    await source.release(reader);
    delete this.ledger.readers[name];
    await this.save();
  }

  /** Drops the other views, with the slots that read them, and the mirrors that no view reads. */
  async keepOnly(keys: readonly string[]): Promise<void> {
    const { views, sources, readers } = this.ledger;
    for (const [key, { definition }] of Object.entries(views).filter(([key]) => !keys.includes(key))) {
      for (const [name, { viewId }] of Object.entries(readers)) if (viewId === definition.id) await this.release(name);
      await this.database.drop(definition.id);
      delete views[key];
    }
    const inputs = Object.values(views).flatMap(({ definition }) => definition.inputs);
    for (const [key, id] of Object.entries(sources)) {
      const used = inputs.filter(({ sourceId }) => sourceId === id);
      await this.database.dropInputs(id, used);
      if (used.length === 0) delete sources[key];
    }
    await this.save();
  }
}

/** Tells what stays in the views database. A connection that has left the file keeps its slot there too. */
export async function nameViewSlots(home: ViewsHome, { howToDrop }: Pipelines, terminal: Terminal): Promise<void> {
  const slots: string[] = [];
  for (const name of Object.keys(home.ledger.readers)) {
    const [source, reader] = home.readingOf(name);
    const { slot, retainedBytes } = (await source.logStatus(reader).catch(() => undefined)) ?? {};
    if (slot && typeof retainedBytes === "number") slots.push(describeSlot({ name: slot, retainedBytes }));
  }
  const place = home.isPrivate ? `the private PostgreSQL in ${home.folder}` : "the database of ROWTIDE_VIEWS_URL";
  const left = ["the views", "their inputs' mirrors", ...slots].join(", ").replace(/, ([^,]*)$/, " and $1");
  terminal.insist(`This leaves ${left} in ${place}. To remove them, ${howToDrop}.`);
}
