import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { SourceConnector } from "@rowtide/core";
import type { Work } from "@rowtide/library/runs";
import type { Configuration } from "../project/addresses.ts";
import type { YamlFile } from "../project/document.ts";
import { builtIn } from "../project/installed.ts";
import type { Endpoint } from "../project/project.ts";
import type { View } from "../project/views.ts";
import { withHome } from "../tilde.ts";

export const USAGE =
  "Give a file, as in `rowtide run rowtide.yaml`, or both ends, as in `rowtide run postgres://… shop.duckdb`.";

/** What a command with no server is given: a file, or a source and a destination. */
export interface Target {
  readonly first?: string;
  readonly second?: string;
  readonly connection?: readonly string[];
  readonly table?: readonly string[];
  readonly state?: string;
}

/** A connection, as the library takes it. */
export interface Pipeline {
  readonly name: string;
  readonly source: Configuration;
  readonly destination: Configuration;
  readonly options: Configuration;
  readonly stateFile: string;
  /** For one line, the file or folder that it writes. */
  readonly path?: string;
  /** For one line, who its destination takes it for. That goes by the source, so that it needs no state to run again. */
  readonly owner?: string;
  readonly connectors?: Work["connectors"];
  /** The view that is its source. It cannot run until that is built. */
  readonly view?: View;
  /** Which of that view's readers it is. */
  readonly ordinal?: number;
  /** Told whether it has caught up, once it has or has ended. */
  onSettled?(isCurrent: boolean): void;
  /** Gives an error that is about a part of the file its line. */
  locate(error: unknown): unknown;
}

/** A file's views, as far as connections read them. Each comes after its inputs. */
export interface FileViews {
  readonly file: YamlFile;
  readonly all: readonly View[];
  /** Those that the chosen connections need. */
  readonly wanted: readonly View[];
  /** What mirrors each of their sources' tables into the views database. */
  readonly feeds: ReadonlyMap<Endpoint, Pipeline>;
  connectorOf(source: Endpoint): SourceConnector | undefined;
}

export interface Pipelines {
  /** Set where a chosen connection reads a view. */
  readonly views?: FileViews;
  readonly chosen: readonly Pipeline[];
  readonly paused: readonly Pipeline[];
  readonly sources: readonly Configuration[];
  /** Holds the state files of this file or this source, also those of connections that are gone. */
  readonly stateFolder: string;
  readonly howToDrop: string;
}

export function stateRoot({ state }: Target, beside: string): string {
  return state ? resolve(withHome(state)) : join(beside, ".rowtide/runs");
}

/** Makes the folder of a user's own path the local root. */
export function placed(destination: Configuration): { destination: Configuration; localRoot?: string; path?: string } {
  if (typeof destination.destination_path !== "string" || !builtIn("destination", destination.destinationType))
    return { destination };
  const given = resolve(withHome(destination.destination_path.trim().replaceAll("\\", "/")));
  const path = existsSync(given) ? realpathSync(given) : given;
  const [localRoot, rest] = destination.destinationType === "duckdb" ? [dirname(path), basename(path)] : [path, ""];
  return { destination: { ...destination, destination_path: `./${rest}` }, localRoot, path };
}
