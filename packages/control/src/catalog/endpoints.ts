import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Installed, spellingOf } from "@rowtide/airbyte";
import type { Connector, Finding, SourceConnector } from "@rowtide/core";
import { isAlwaysOn, revise, untilFollowed } from "../continuous/prompts.ts";
import { atField, invalidField, notFound, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { type EndpointRow, lockRow, type Transaction } from "../store/store.ts";
import { isForViews, VIEW_TYPE } from "../views/connectors.ts";
import { requireUnread } from "../views/stored.ts";
import { cleanUpAfter } from "./cleanups.ts";
import { removeConnections } from "./connection-removal.ts";
import {
  builtIn,
  CONNECTORS,
  destinationOf,
  installedConnector,
  listInstalled,
  type Role,
  type Sealed,
  type Settings,
  settingsOf,
  sourceOf,
  unknownType,
} from "./connectors.ts";
import { noteSourceEdit } from "./former-slots.ts";
import { folderOf, openInstalled, sealInstalled } from "./installed.ts";
import { lacksHostKey } from "./saved-secrets.ts";
import { masked, mergePatch, parseSettings } from "./settings.ts";
import { requireLocalSocket } from "./sockets.ts";

/** A source or a destination as a request gives it. */
export interface EndpointRequest {
  readonly name?: string;
  readonly configuration?: Settings;
  readonly definitionId?: string;
  readonly sourceType?: string;
  readonly destinationType?: string;
  /** Set by `withInstalled`. */
  readonly installed?: Installed;
}

export type EditMode = "merge" | "replace";

export async function findEndpoint(store: Transaction, role: Role, id: string): Promise<EndpointRow> {
  const row = await store.endpoint.findUnique({ where: { id, role } });
  if (!row) throw notFound(role, id);
  return row;
}

/** The settings that a request amounts to, checked and complete. No server is asked. */
export function draftEndpoint(
  services: Services,
  role: Role,
  request: EndpointRequest,
  existing?: EndpointRow,
  mode: EditMode = "replace",
): Sealed & { readonly id: string } {
  if (existing?.type === VIEW_TYPE) {
    throw new Refusal(409, "SOURCE_IS_VIEW", `${existing.name} is a view.`, `Change it at /views/${existing.id}.`);
  }
  const id = existing?.id ?? randomUUID();
  const { [`${role}Type`]: _, ...given } = request.configuration ?? {};
  const { installed } = request;
  const connector = chooseConnector(role, request, existing);
  const stored = existing && settingsOf(services, role, existing);
  // Masked, so that a secret that is left out is kept on the same terms as one whose mask is sent.
  const base = stored && mode === "merge" ? masked(connector, stored) : {};
  const parsed = parseSettings(connector, mergePatch(base, given), stored);
  if (installed) return { id, type: connector.type, sealedSettings: sealInstalled(services, installed, parsed) };
  if (parsed.host !== stored?.host) requireLocalSocket(services.config, parsed);
  const settings = role === "source" ? (connector as SourceConnector).complete(parsed, id) : parsed;
  return { id, type: connector.type, sealedSettings: services.vault.seal(settings) };
}

function typesIn(role: Role, request: EndpointRequest, existing?: EndpointRow): unknown[] {
  const types = [existing?.type, request.configuration?.[`${role}Type`], request[`${role}Type`]];
  return types.filter((type) => type !== undefined && type !== null);
}

function chooseConnector(role: Role, request: EndpointRequest, existing?: EndpointRow): Connector<unknown> {
  const { definitionId, installed } = request;
  const known = [...(installed ? [installedConnector(role, installed)] : []), ...CONNECTORS[role]];
  const named = typesIn(role, request, existing).map((type) => {
    const connector = known.find((candidate) => spellingOf(candidate.type) === spellingOf(type));
    if (connector) return connector;
    throw unknownType(role, type);
  });
  if (definitionId) {
    const defined = known.find((connector) => connector.definitionId === definitionId);
    if (!defined) throw invalidField("definitionId", `No ${role} has this definition`, "GET /definitions lists them.");
    named.push(defined);
  }
  const [connector] = named;
  if (!connector) throw unknownType(role, undefined);
  const other = named.find((candidate) => candidate !== connector);
  if (!other) return connector;
  throw invalidField(
    `configuration.${role}Type`,
    `A ${connector.type} ${role} cannot be ${other.type}`,
    `A ${role} has one type and keeps it. Create another ${role} for ${other.type}.`,
  );
}

/** Adds the installed connector that a request names, if it is none of those that are built in. */
export async function withInstalled(
  services: Services,
  role: Role,
  request: EndpointRequest,
  existing?: EndpointRow,
): Promise<EndpointRequest> {
  const [type] = typesIn(role, request, existing);
  if (!existing && isForViews(type)) {
    throw invalidField(`configuration.${role}Type`, "Only Rowtide makes these", "Create a view at /views.");
  }
  const earlier = existing && openInstalled(services, existing)?.installed;
  const hasId = ({ definitionId }: Connector<unknown>): boolean => definitionId === request.definitionId;
  if (!earlier && (existing || (type === undefined ? CONNECTORS[role].some(hasId) : builtIn(role, type))))
    return request;
  const found = await (type === undefined ? undefined : folderOf(services).find(role, type))?.catch((error) => {
    if (!earlier) throw atField(`configuration.${role}Type`, error);
  });
  // While it is broken or gone, its settings can still be edited.
  if (found || earlier) return { ...request, installed: found || earlier };
  const listed = (await listInstalled(services))[role];
  if (type === undefined) return { ...request, installed: listed.find((one) => hasId(installedConnector(role, one))) };
  throw unknownType(
    role,
    type,
    listed.map((one) => one.type),
  );
}

export function checkEndpoint(services: Services, role: Role, row: Sealed & { id: string }): Promise<Finding[]> {
  return (role === "source" ? sourceOf : destinationOf)(services, row).check();
}

/** Makes a request ready for a draft. Where a tunnel has no host key, adds the one that its server shows, if that answers. Nobody is signed in. */
export async function withHostKey(
  services: Services,
  role: Role,
  given: EndpointRequest,
  existing?: EndpointRow,
  mode?: EditMode,
): Promise<EndpointRequest> {
  const request = await withInstalled(services, role, given, existing);
  const draft = draftEndpoint(services, role, request, existing, mode);
  if (request.installed || !lacksHostKey(settingsOf(services, role, draft))) return request;
  const shown = (await checkEndpoint(services, role, draft)).find(({ accept }) => accept)?.accept;
  if (!shown) return request;
  const pin = shown.path.reduceRight<unknown>((value, field) => ({ [field]: value }), shown.value);
  return { ...request, configuration: mergePatch(request.configuration, pin) as Settings };
}

export async function createEndpoint(
  services: Services,
  role: Role,
  request: EndpointRequest & { readonly name: string },
): Promise<EndpointRow> {
  const draft = draftEndpoint(services, role, await withHostKey(services, role, request));
  return services.store.endpoint.create({ data: { ...draft, role, name: request.name } });
}

export async function editEndpoint(
  services: Services,
  role: Role,
  id: string,
  request: EndpointRequest,
  mode: EditMode,
): Promise<EndpointRow> {
  // Before the transaction, which must not wait for another server.
  const pinned = await withHostKey(services, role, request, await findEndpoint(services.store, role, id), mode);
  const { edited, revisions } = await services.store.$transaction(async (tx) => {
    await lockRow(tx, "endpoint", id);
    const before = await findEndpoint(tx, role, id);
    const { sealedSettings } = draftEndpoint(services, role, pinned, before, mode);
    const after = await tx.endpoint.update({ where: { id }, data: { name: request.name, sealedSettings } });
    if (role === "source" && !sourceOf(services, after).readsLog) await requireUnread(tx, after, "use CDC");
    const isSame = isDeepStrictEqual(services.vault.open(before.sealedSettings), services.vault.open(sealedSettings));
    const revised = isSame ? [] : await revise(tx, { [`${role}Id`]: id });
    if (role === "source") await noteSourceEdit(services, tx, before, after);
    return { edited: after, revisions: revised.filter(isAlwaysOn) };
  });
  await untilFollowed(services.store, revisions);
  return edited;
}

/** Its connections go with it. */
export async function deleteEndpoint(services: Services, role: Role, id: string): Promise<void> {
  const connectionIds = await services.store.$transaction(async (tx) => {
    await lockRow(tx, "endpoint", id);
    await requireUnread(tx, await findEndpoint(tx, role, id));
    const removed = await removeConnections(tx, { [`${role}Id`]: id });
    await tx.endpoint.delete({ where: { id } });
    return removed;
  });
  await cleanUpAfter(services, connectionIds);
}
