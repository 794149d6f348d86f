import type { Outbox, Stream, StreamProperties, StreamRequest, SyncMode } from "@rowtide/control/api-types";
import { MASK } from "../endpoints/settings.ts";
import { formatCount, formatNumber } from "../format.ts";
import { cursorOf, hasLog, isIncremental, isLogged, MIRROR } from "./modes.ts";
import { mistakeIn, type Transform } from "./transforms.ts";

export interface Named {
  readonly namespace: string;
  readonly name: string;
}

export interface StreamChoice extends Named {
  readonly syncMode: SyncMode;
  /** Undefined means every column, also those that are added later. */
  readonly columns?: readonly string[];
  readonly destinationObjectName?: string;
  /** Set in an incremental mode on a source without CDC. */
  readonly cursorField?: string;
  /** Set for a mirror that reads no log. */
  readonly primaryKey?: readonly string[];
  readonly initialCopy?: boolean;
  readonly adopt?: boolean;
  readonly mappers?: readonly Transform[];
  /** The hashed columns whose own key is stored. */
  readonly keyedColumns?: readonly unknown[];
  readonly outbox?: Partial<Outbox>;
}

export interface ChoiceProps {
  readonly table: StreamProperties;
  readonly choice: StreamChoice;
  readonly onChange: (choice: StreamChoice) => void;
}

/** The chosen streams, by `streamKey`. */
export type Selection = ReadonlyMap<string, StreamChoice>;

export function streamKey({ namespace, name }: Named): string {
  return JSON.stringify([namespace, name]);
}

export function fullName({ namespace, name }: Named): string {
  return namespace ? `${namespace}.${name}` : name;
}

export function nameOf(table: StreamProperties): Named {
  return { namespace: table.streamnamespace, name: table.streamName };
}

export function keyOf(table: StreamProperties): string {
  return streamKey(nameOf(table));
}

/** The first few names, and how many more there are. */
export function listNames(streams: readonly Named[], most = 5): string {
  const rest = streams.length - most;
  return streams.slice(0, most).map(fullName).join(", ") + (rest > 0 ? ` and ${formatNumber(rest)} more` : "");
}

function toSelection(choices: readonly StreamChoice[]): Selection {
  return new Map(choices.map((choice) => [streamKey(choice), choice]));
}

export function defaultChoice(table: StreamProperties): StreamChoice {
  const syncMode = table.defaultSyncMode ?? "full_refresh_overwrite";
  return withMode(table, { ...nameOf(table), syncMode }, syncMode);
}

/** Every table but no view, as the API chooses when it is given no streams. */
export function defaultSelection(tables: readonly StreamProperties[]): Selection {
  return toSelection(tables.filter(({ kind }) => kind === "table").map(defaultChoice));
}

export function storedSelection(streams: readonly Stream[]): Selection {
  return toSelection(
    streams.map((stream) => {
      // Whatever the page does not know of stays in `rest`, and is sent back as it came.
      const { selectedFields, ...rest } = stream;
      const columns = selectedFields.length > 0 ? selectedFields.flatMap(({ fieldPath }) => fieldPath) : undefined;
      const cursorField = cursorOf(stream);
      const primaryKey = !isLogged(stream) && stream.syncMode === MIRROR ? stream.primaryKey.flat() : undefined;
      const keyedColumns = stream.mappers.flatMap(({ type, mapperConfiguration: given }) =>
        type === "hashing" && given.key === MASK ? given.targetField : [],
      );
      return { ...rest, columns, cursorField, primaryKey, keyedColumns };
    }),
  );
}

export function toRequests(selection: Selection): StreamRequest[] {
  return [...selection.values()].map(({ columns, cursorField, primaryKey, keyedColumns: _, ...stream }) => ({
    ...stream,
    cursorField: cursorField === undefined ? undefined : [cursorField],
    primaryKey: primaryKey?.map((column) => [column]),
    selectedFields: (columns ?? []).map((column) => ({ fieldPath: [column] })),
    // The API checks these, and fills in their defaults.
    mappers: stream.mappers as StreamRequest["mappers"],
    outbox: stream.outbox as StreamRequest["outbox"],
  }));
}

type StreamOptions = Pick<StreamChoice, "mappers" | "initialCopy" | "adopt" | "outbox" | "destinationObjectName">;

/** What sets a stream apart beside its mode and its columns, in a few words each. */
export function optionsOf({
  mappers = [],
  initialCopy,
  adopt,
  outbox,
  destinationObjectName,
}: StreamOptions): string[] {
  return [
    outbox && "outbox",
    initialCopy === false && !outbox && "no first copy",
    adopt && "adopts its table",
    mappers.length > 0 && formatCount(mappers.length, "transform"),
    destinationObjectName && `as ${destinationObjectName}`,
  ].filter((words): words is string => Boolean(words));
}

/** Whether the table is chosen, and its changes are read from a log. */
export function isFollowed(table: StreamProperties, selection: Selection): boolean {
  const choice = selection.get(keyOf(table));
  return choice !== undefined && hasLog(table) && isIncremental(choice.syncMode);
}

export function lacksKey({ primaryKey }: StreamChoice): boolean {
  return primaryKey?.length === 0;
}

/** Why the API would not take the selection, if it would not. To the API, no streams means every table. */
export function faultOf(selection: Selection): string | undefined {
  if (selection.size === 0) return "Select at least one stream.";
  for (const choice of selection.values()) {
    if (lacksKey(choice)) return `Choose a key for ${fullName(choice)}.`;
    const mistake = choice.mappers?.map(mistakeIn).find(Boolean);
    if (mistake) return `Finish a transform in the options of ${fullName(choice)}. ${mistake}.`;
  }
  return undefined;
}

/** An incremental stream cannot leave out the columns by which its rows are found and told apart. */
export function lockedColumns(table: StreamProperties, { syncMode, cursorField, primaryKey }: StreamChoice): string[] {
  if (!isIncremental(syncMode)) return [];
  return [primaryKey ?? table.sourceDefinedPrimaryKey, cursorField ?? []].flat(2);
}

export function hasColumn(choice: StreamChoice, column: string): boolean {
  return choice.columns?.includes(column) ?? true;
}

/** Leaves the choice as it is if no column would remain: to the API, an empty list means all of them. */
export function withColumns(
  table: StreamProperties,
  choice: StreamChoice,
  wants: (column: string) => boolean,
): StreamChoice {
  const locked = lockedColumns(table, choice);
  const columns = table.columns.map(({ name }) => name).filter((name) => wants(name) || locked.includes(name));
  if (columns.length === 0) return choice;
  return { ...choice, columns: columns.length < table.columns.length ? columns : undefined };
}

export function withColumn(
  table: StreamProperties,
  choice: StreamChoice,
  column: string,
  isWanted: boolean,
): StreamChoice {
  return withColumns(table, choice, (name) => (name === column ? isWanted : hasColumn(choice, name)));
}

/** The hash comes first among the transforms, where the column still has the source's name. */
export function withHash(table: StreamProperties, choice: StreamChoice, column: string): StreamChoice {
  const { mappers = [] } = choice;
  const isHashed = mappers.some(
    ({ type, mapperConfiguration: given }) => type === "hashing" && given.targetField === column,
  );
  if (isHashed || !hasColumn(choice, column) || !table.columns.some(({ name }) => name === column)) return choice;
  return { ...choice, mappers: [{ type: "hashing", mapperConfiguration: { targetField: column } }, ...mappers] };
}

/** A list of columns stays one even if it is then whole, since it keeps out those that are added later. */
export function withLockedColumns(table: StreamProperties, choice: StreamChoice): StreamChoice {
  if (!choice.columns) return choice;
  const { columns = table.columns.map(({ name }) => name) } = withColumns(table, choice, (name) =>
    hasColumn(choice, name),
  );
  return { ...choice, columns };
}

/** Leaves the choice as it is if the table cannot use the mode. An outbox has only one. */
export function withMode(table: StreamProperties, choice: StreamChoice, syncMode: SyncMode): StreamChoice {
  if (!table.syncModes.includes(syncMode) || choice.outbox) return choice;
  const hasCursor = isIncremental(syncMode) && !table.sourceDefinedCursorField;
  const key = choice.primaryKey ?? table.sourceDefinedPrimaryKey.flat();
  return withLockedColumns(table, {
    ...choice,
    syncMode,
    initialCopy: isIncremental(syncMode) ? choice.initialCopy : undefined,
    adopt: syncMode === MIRROR ? choice.adopt : undefined,
    cursorField: hasCursor
      ? (choice.cursorField ?? table.defaultCursorField[0] ?? table.cursorCandidates[0])
      : undefined,
    primaryKey: !hasLog(table) && syncMode === MIRROR ? key : undefined,
  });
}
