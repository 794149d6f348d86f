import { isDeepStrictEqual } from "node:util";
import { type FieldError, MASK, type Plan, type PlanRequest } from "@rowtide/control/api-schemas";
import type { ConnectionPatchRequest, Connection as Stored, Stream } from "@rowtide/control/api-types";
import { displayName, itemsNamed, RowtideError } from "@rowtide/core";
import { inDependencyOrder } from "@rowtide/views";
import type { Role } from "../project/addresses.ts";
import { optionsOf } from "../project/defaults.ts";
import { type Connection, type Entry, isWithin, type Project } from "../project/project.ts";
import { type Catalog, Refused, type Server } from "./server.ts";

const ROLES = ["source", "destination"] as const;

export type Kind = Role | "view" | "connection" | "stream";

export interface Change {
  readonly action: "create" | "update" | "delete" | "none";
  readonly kind: Kind;
  readonly name: string;
  /** Missing until it has been made. */
  id?: string;
  /** What an update changes. Never the values, which may be secrets. */
  readonly fields?: readonly string[];
  readonly streams?: Plan["connections"][number]["streams"];
}

/** A change, and the request that makes it, but for the ids of what it reads and writes, which may be yet to be made. */
export interface Step {
  readonly change: Change;
  readonly entry?: Entry;
  readonly body?: object;
}

interface Existing {
  readonly id: string;
  readonly name: string;
}

/** Pairs each entry with what it stands for on the server: by its id, or else by its name. */
function pair<Item extends Existing>(
  kind: Kind,
  entries: readonly Entry[],
  items: readonly Item[],
  mistakes: FieldError[],
): Map<Entry, Item> {
  const pairs = new Map<Entry, Item>();
  const free = new Map(items.map((item) => [item.id, item]));
  const take = (entry: Entry, item: Item | undefined): void => {
    if (item && free.delete(item.id)) pairs.set(entry, item);
  };
  for (const entry of entries) take(entry, free.get(entry.id ?? ""));
  for (const entry of entries.filter((one) => !pairs.has(one))) {
    const namesakes = [...free.values()].filter(({ name }) => name === entry.name);
    if (namesakes.length > entries.filter((one) => one.name === entry.name && !pairs.has(one)).length) {
      const ids = namesakes.map(({ id }) => id).join(", ");
      mistakes.push({
        path: entry.path,
        message: `The server has ${namesakes.length} ${kind}s of this name. Set id to one of ${ids}.`,
      });
    }
    take(entry, namesakes[0]);
  }
  return pairs;
}

/** Under propagate_fully the server adds streams by itself, so to leave one out of the file does not ask to remove it. */
function unlistedStreams({ settings }: Connection, stored: Stored | undefined): Stream[] {
  if (!stored || !settings.streams || settings.nonBreakingSchemaUpdatesBehavior !== "propagate_fully") return [];
  const present = stored.configurations.streams;
  const listed = new Set(
    settings.streams.flatMap(({ namespace = "", name }) =>
      itemsNamed(displayName({ namespace, name }), present, (one) => [displayName(one), one.name]),
    ),
  );
  return present.filter((stream) => !listed.has(stream));
}

function requestOf({ name, settings }: Connection, kept: readonly Stream[]): ConnectionPatchRequest {
  const { streams, signalTable = null, status } = settings;
  const configurations = streams && { streams: [...streams, ...kept] };
  return { name, ...optionsOf(settings), signalTable, status, configurations };
}

/** The file has only text where the API takes any JSON, as in a tag. */
function isSame(...values: [unknown, unknown]): boolean {
  const asText = (_key: string, value: unknown): unknown =>
    typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  const [one, other] = values.map((value) => JSON.parse(JSON.stringify([value], asText)));
  return isDeepStrictEqual(one, other);
}

function stepOf(
  kind: Kind,
  entry: Entry,
  existing: Existing | undefined,
  fields: readonly string[],
  body: object,
): Step {
  const { name } = entry;
  if (!existing) return { change: { action: "create", kind, name }, entry, body };
  const all = name === existing.name ? fields : ["name", ...fields];
  return {
    change: { action: all.length > 0 ? "update" : "none", kind, name, id: existing.id, fields: all },
    entry,
    body,
  };
}

function connectionStep(
  entry: Connection,
  stored: (Stored & Existing) | undefined,
  request: ConnectionPatchRequest,
  planned: Plan["connections"][number],
): Step {
  const { streams, signalTable } = planned;
  const withStreams = ({ change, ...step }: Step): Step => ({ ...step, change: { ...change, streams } });
  if (!stored) return withStreams(stepOf("connection", entry, undefined, [], request));
  const present = { ...optionsOf(stored), signalTable: stored.signalTable, status: stored.status };
  const wanted = { ...request, signalTable, status: request.status ?? stored.status };
  const fields = (Object.keys(present) as (keyof typeof present)[]).filter(
    (field) => !isSame(present[field], wanted[field]),
  );
  const hasOtherStreams = Object.values(streams).some((names) => names.length > 0);
  // Only what differs is sent: streams would need their source to be up.
  const sent = ["name", ...fields, ...(hasOtherStreams ? ["configurations"] : [])];
  const body = Object.fromEntries(Object.entries(request).filter(([field]) => sent.includes(field)));
  return withStreams(stepOf("connection", entry, stored, hasOtherStreams ? [...fields, "streams"] : fields, body));
}

/** Turns the server's refusal of an entry into a mistake at its line, where it is one. `errors` lie within the entry. */
export function refusalOf(project: Project, entry: Entry, refused: Refused, errors = refused.errors): RowtideError {
  const mistakes = errors.map(({ path, message, position }) => {
    const inner = path.filter((step, index) => index > 0 || !step.startsWith("configuration"));
    const place = [...entry.path, ...inner];
    const unset = project.unsetSecrets.find((secret) => isDeepStrictEqual(secret.path, place));
    return {
      path: place,
      position,
      message: `${message.replace(/(?<![.?])$/, ".")}${unset ? ` ${unset.message}` : ""}`,
    };
  });
  if (errors.some(({ path }) => path.length > 0)) {
    return project.file.invalid(
      mistakes,
      refused.hint.startsWith("Correct the request") ? "Correct the file." : refused.hint,
    );
  }
  return new RowtideError(refused.code, `${project.file.placeOf(entry.path)}: ${refused.message}`, refused);
}

function readersFirst(views: Catalog["views"]): Existing[] {
  const graph = views.map(({ viewId: id, name, inputs }) => ({
    ...{ id, name },
    inputs: inputs.map((input) => ({ ...input, isView: input.sourceType === "view" })),
  }));
  return inDependencyOrder(graph).reverse();
}

/** What it takes to make the server match the file, in the order to do it in. It changes nothing. */
export async function planSteps(server: Server, project: Project, prune: boolean): Promise<Step[]> {
  const catalog = await server.catalog();
  const existing = {
    source: catalog.sources.map((one) => ({ ...one, id: one.sourceId })),
    destination: catalog.destinations.map((one) => ({ ...one, id: one.destinationId })),
    view: readersFirst(catalog.views),
    connection: catalog.connections.map((one) => ({ ...one, id: one.connectionId })),
  };
  const mistakes: FieldError[] = [];
  const pairs = {
    source: pair("source", project.sources, existing.source, mistakes),
    destination: pair("destination", project.destinations, existing.destination, mistakes),
    view: pair("view", project.views, existing.view, mistakes),
    connection: pair("connection", project.connections, existing.connection, mistakes),
  };
  const ends = new Map<Entry, Existing>([...pairs.source, ...pairs.view, ...pairs.destination]);
  for (const entry of project.connections) {
    const stored = pairs.connection.get(entry);
    for (const role of ROLES) {
      if (!stored || stored[`${role}Id`] === ends.get(entry[role])?.id) continue;
      const fault = `On the server its ${role} is ${stored[`${role}Name`]}, and a connection keeps its ${role}.`;
      const remedy = `To rename a ${role}, give its id. To replace the connection, give it another name and use --prune.`;
      mistakes.push({ path: [...entry.path, role], message: `${fault} ${remedy}` });
    }
    if (stored?.review && entry.settings.status === "active") {
      const message =
        "It is paused for a review of schema changes, which to resume it would approve unseen. Review them first, or leave status out.";
      mistakes.push({ path: [...entry.path, "status"], message });
    }
  }
  // The server shows a webhook's URL and so knows no mask for it, but an export hides it.
  for (const entry of project.destinations.filter(({ configuration }) => configuration.url === MASK)) {
    const url = pairs.destination.get(entry)?.configuration.url;
    if (url) entry.configuration.url = url;
    else mistakes.push(...project.unsetSecrets.filter((secret) => isWithin(entry, secret)));
  }
  if (mistakes.length > 0) throw project.file.invalid(mistakes);

  const kept = project.connections.map((entry) => (prune ? [] : unlistedStreams(entry, pairs.connection.get(entry))));
  const requests = project.connections.map((entry, index) => requestOf(entry, kept[index]!));
  const endpoints = (role: Role): PlanRequest["sources"] =>
    project[`${role}s`].map((entry) => ({ id: pairs[role].get(entry)?.id, configuration: entry.configuration }));
  const readable = [...project.sources, ...project.views];
  const viewRequests = project.views.map(({ name, sql, primaryKey = [], inputs }) => ({
    ...{ name, sql, primaryKey: [...primaryKey] },
    inputs: inputs.map((input) => ({ ...input, source: readable.indexOf(input.source) })),
  }));
  const plan = await askForPlan(server, project, {
    sources: endpoints("source"),
    destinations: endpoints("destination"),
    views: project.views.map((entry, index) => ({ id: pairs.view.get(entry)?.id, request: viewRequests[index]! })),
    connections: project.connections.map((entry, index) => ({
      id: pairs.connection.get(entry)?.id,
      source: readable.indexOf(entry.source),
      destination: project.destinations.indexOf(entry.destination),
      request: requests[index]!,
    })),
  });

  const saving = ROLES.flatMap((role) =>
    project[`${role}s`].map((entry, index) => {
      const { name, configuration } = entry;
      return stepOf(role, entry, pairs[role].get(entry), plan[`${role}s`][index]!.fields, { name, configuration });
    }),
  );
  const defining = project.views.map((entry, index) =>
    stepOf("view", entry, pairs.view.get(entry), plan.views[index]!.fields, viewRequests[index]!),
  );
  const connecting = project.connections.map((entry, index) =>
    connectionStep(entry, pairs.connection.get(entry), requests[index]!, plan.connections[index]!),
  );
  const deleting = (["connection", "view", ...ROLES] as const).flatMap((kind) => {
    const paired = new Set<Existing>(pairs[kind].values());
    return existing[kind]
      .filter((item) => !paired.has(item))
      .map(({ id, name }): Step => ({ change: { action: "delete", kind, name, id } }));
  });
  const unlisted = kept.flatMap((streams, index) =>
    streams.map(
      (stream): Step => ({
        change: { action: "delete", kind: "stream", name: `${displayName(stream)} of ${requests[index]!.name}` },
      }),
    ),
  );
  return [...saving, ...defining, ...connecting, ...unlisted, ...deleting];
}

function askForPlan(server: Server, project: Project, request: PlanRequest): Promise<Plan> {
  return server.call<Plan>("POST", "/plan", request).catch((error: unknown) => {
    if (!(error instanceof Refused)) throw error;
    const [list, index] = error.errors[0]?.path ?? [];
    const entry = project[list as keyof PlanRequest]?.[Number(index)];
    const within = error.errors.map((one) => ({ ...one, path: one.path.slice(one.path[2] === "request" ? 3 : 2) }));
    throw entry ? refusalOf(project, entry, error, within) : error;
  });
}
