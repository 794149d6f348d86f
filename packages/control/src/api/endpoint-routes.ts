import type { Installed } from "@rowtide/airbyte";
import type { Connector, Finding } from "@rowtide/core";
import { VIEW_TRAITS } from "@rowtide/views";
import { z } from "zod";
import type { CheckResult, Definition } from "../api-types.ts";
import { configurationAt, nameAt } from "../catalog/addresses.ts";
import {
  CONNECTORS,
  connectorFor,
  destinationOf,
  installedConnector,
  listInstalled,
  type Role,
  type Sealed,
  settingsOf,
} from "../catalog/connectors.ts";
import {
  checkEndpoint,
  createEndpoint,
  deleteEndpoint,
  draftEndpoint,
  type EditMode,
  type EndpointRequest,
  editEndpoint,
  findEndpoint,
  withInstalled,
} from "../catalog/endpoints.ts";
import { folderOf } from "../catalog/installed.ts";
import { masked, settingsSchema } from "../catalog/settings.ts";
import { discoverStreams } from "../catalog/streams.ts";
import { checkResult, epochSecondsOf, pageOf, pageQuery } from "../schemas/common.ts";
import * as schemas from "../schemas/endpoints.ts";
import type { Services } from "../services.ts";
import type { EndpointRow } from "../store/store.ts";
import { OLDEST_FIRST } from "../store/store.ts";
import { VIEW_TYPE } from "../views/connectors.ts";
import { deleteView } from "../views/views.ts";
import { type Call, paged, pathId, type Route, route } from "./route.ts";

interface RoleSchemas {
  readonly create: z.ZodType<EndpointRequest & { name: string }>;
  readonly patch: z.ZodType<EndpointRequest>;
  readonly check: z.ZodType<EndpointRequest & { sourceId?: string; destinationId?: string }>;
  readonly response: z.ZodType<object>;
}

export function checkResultOf(findings: Finding[]): CheckResult {
  return { status: findings.some(({ status }) => status === "failed") ? "failed" : "succeeded", findings };
}

function describe(services: Services, role: Role, row: EndpointRow): object {
  const connector = connectorFor(services, role, row);
  const type = { [`${role}Type`]: row.type };
  return {
    [`${role}Id`]: row.id,
    name: row.name,
    ...type,
    definitionId: connector.definitionId,
    workspaceId: services.workspaceId,
    createdAt: epochSecondsOf(row.createdAt),
    configuration: { ...type, ...masked(connector, settingsOf(services, role, row)) },
    ...(role === "destination" && { takesEvents: destinationOf(services, row).takesEvents ?? false }),
  };
}

function routesFor(role: Role, { create, patch, check, response }: RoleSchemas): Route[] {
  const all = `/${role}s`;
  const one = `${all}/:${role}Id`;
  const find = (call: Call): Promise<EndpointRow> => findEndpoint(call.services.store, role, pathId(call, role));
  const edit = async (call: Call<EndpointRequest>, mode: EditMode): Promise<object> =>
    describe(call.services, role, await editEndpoint(call.services, role, pathId(call, role), call.body, mode));
  const runCheck = async (services: Services, row: Sealed & { id: string }): Promise<CheckResult> =>
    checkResultOf(await checkEndpoint(services, role, row));
  return [
    route({
      method: "GET",
      path: all,
      summary: `List ${role}s`,
      query: pageQuery,
      response: pageOf(response),
      handle: (call) =>
        paged(
          call,
          (range) => call.services.store.endpoint.findMany({ where: { role }, orderBy: OLDEST_FIRST, ...range }),
          (row) => describe(call.services, role, row),
        ),
    }),
    route({
      method: "POST",
      path: all,
      summary: `Create a ${role}`,
      body: create,
      response,
      handle: async ({ services, body }) => describe(services, role, await createEndpoint(services, role, body)),
    }),
    route({
      method: "POST",
      path: `${all}/check`,
      summary: `Check a ${role}'s settings without saving them`,
      body: check,
      response: checkResult,
      async handle({ services, body }) {
        const id = body[`${role}Id`];
        const existing = id ? await findEndpoint(services.store, role, id) : undefined;
        const request = await withInstalled(services, role, body, existing);
        return runCheck(services, draftEndpoint(services, role, request, existing));
      },
    }),
    route({
      method: "POST",
      path: `${all}/parse`,
      summary: `Turn a connection URL into a ${role}'s settings`,
      body: schemas.addressRequest,
      response: schemas.parsedAddress,
      handle({ body }) {
        const unreadFiles: string[] = [];
        const configuration = configurationAt(body.address, role, (path) => void unreadFiles.push(path));
        const type = String(configuration[`${role}Type`]);
        return { type, name: nameAt(configuration), configuration, unreadFiles };
      },
    }),
    route({
      method: "GET",
      path: one,
      summary: `Get a ${role}`,
      response,
      handle: async (call) => describe(call.services, role, await find(call)),
    }),
    route({
      method: "PATCH",
      path: one,
      summary: `Change some of a ${role}'s settings`,
      body: patch,
      response,
      handle: (call) => edit(call, "merge"),
    }),
    route({
      method: "PUT",
      path: one,
      summary: `Replace a ${role}'s settings`,
      body: create,
      response,
      handle: (call) => edit(call, "replace"),
    }),
    route({
      method: "DELETE",
      path: one,
      summary: `Delete a ${role} and its connections`,
      async handle(call) {
        const { id, type } = await find(call);
        await (type === VIEW_TYPE ? deleteView(call.services, id) : deleteEndpoint(call.services, role, id));
      },
    }),
    route({
      method: "POST",
      path: `${one}/check`,
      summary: `Check a ${role}`,
      response: checkResult,
      handle: async (call) => runCheck(call.services, await find(call)),
    }),
  ];
}

function define(connector: Connector<unknown>): Definition {
  const { type, title, description, definitionId, traits = {} } = connector;
  return { type, title, description, definitionId, traits, schema: settingsSchema(connector) };
}

function defineInstalled(role: Role, installed: Installed): Definition {
  const { documentationUrl } = installed.spec;
  return { ...define(installedConnector(role, installed)), installed: true, documentationUrl };
}

export const endpointRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/definitions",
    summary: "List the kinds of source and destination",
    response: schemas.definitions,
    async handle({ services }) {
      const listed = await listInstalled(services);
      const definitionsOf = (role: Role): Definition[] => [
        ...CONNECTORS[role].map(define),
        ...listed[role].map((installed) => defineInstalled(role, installed)),
      ];
      return {
        sources: definitionsOf("source"),
        destinations: definitionsOf("destination"),
        viewTraits: VIEW_TRAITS,
        unavailable: listed.unavailable.map(({ type, error: { code, message, hint } }) => ({
          type,
          code,
          message,
          hint,
        })),
        localRoot: services.config.localRoot,
        connectorsFolder: folderOf(services).path,
      };
    },
  }),
  ...routesFor("source", {
    create: schemas.sourceCreate,
    patch: schemas.sourcePatch,
    check: schemas.sourceCheck,
    response: schemas.source,
  }),
  ...routesFor("destination", {
    create: schemas.destinationCreate,
    patch: schemas.destinationPatch,
    check: schemas.destinationCheck,
    response: schemas.destination,
  }),
  route({
    method: "GET",
    path: "/streams",
    summary: "Discover a source's tables and views",
    query: schemas.streamsQuery,
    response: z.array(schemas.streamProperties),
    async handle({ services, query: { sourceId, destinationId } }) {
      const source = await findEndpoint(services.store, "source", sourceId);
      const destination = destinationId ? await findEndpoint(services.store, "destination", destinationId) : undefined;
      return discoverStreams(services, source, destination);
    },
  }),
];
