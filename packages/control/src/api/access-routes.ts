import type { z } from "zod";
import type { ApiToken } from "../api-types.ts";
import { needsSetup, setPassword, verifyPassword } from "../auth/admin.ts";
import { endSession, findSession, startSession, visitorOf } from "../auth/browser.ts";
import { createApplication, describeApplication, grantAccess, issueCredential } from "../auth/credentials.ts";
import { notFound } from "../problems.ts";
import * as schemas from "../schemas/access.ts";
import { pageOf, pageQuery } from "../schemas/common.ts";
import type { CredentialRow } from "../store/store.ts";
import { OLDEST_FIRST } from "../store/store.ts";
import { paged, pathId, type Route, route } from "./route.ts";

const SIGNED_IN = { signedIn: true, setupRequired: false };

function describeToken({ id, name, createdAt }: CredentialRow): ApiToken {
  return { tokenId: id, name, createdAt: createdAt.toISOString() };
}

function listAndRevoke<Item>(
  kind: "token" | "application",
  item: z.ZodType<Item>,
  describe: (row: CredentialRow) => Item,
): Route[] {
  return [
    route({
      method: "GET",
      path: `/${kind}s`,
      summary: `List ${kind}s`,
      query: pageQuery,
      response: pageOf(item),
      handle: (call) =>
        paged(
          call,
          (range) => call.services.store.credential.findMany({ where: { kind }, orderBy: OLDEST_FIRST, ...range }),
          describe,
        ),
    }),
    route({
      method: "DELETE",
      path: `/${kind}s/:${kind}Id`,
      summary: `Revoke one of the ${kind}s`,
      async handle(call) {
        const id = pathId(call, kind);
        const { count } = await call.services.store.credential.deleteMany({ where: { id, kind } });
        if (count === 0) throw notFound(kind, id);
      },
    }),
  ];
}

export const accessTokenRoute = route({
  method: "POST",
  path: "/applications/token",
  summary: "Exchange client credentials for a short-lived bearer token",
  access: "anyone",
  acceptsForm: true,
  body: schemas.accessTokenRequest,
  response: schemas.accessToken,
  handle: ({ services, body }) => grantAccess(services, body),
});

export const accessRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/session",
    summary: "Ask whether this browser is signed in",
    access: "browser",
    response: schemas.session,
    handle: async ({ services, http }) => ({
      signedIn: (await findSession(services, http)) !== null,
      setupRequired: await needsSetup(services.store),
    }),
  }),
  route({
    method: "POST",
    path: "/session",
    summary: "Sign in",
    access: "browser",
    body: schemas.signIn,
    response: schemas.session,
    async handle({ services, body, http }) {
      await verifyPassword(services.store, body.password, await visitorOf(services, http));
      await startSession(services, http);
      return SIGNED_IN;
    },
  }),
  route({
    method: "DELETE",
    path: "/session",
    summary: "Sign out",
    handle: ({ services, http }) => endSession(services, http),
  }),
  route({
    method: "POST",
    path: "/session/setup",
    summary: "Set the admin's password with the one-time token, and sign in",
    access: "browser",
    body: schemas.setup,
    response: schemas.session,
    async handle({ services, body, http }) {
      await setPassword(services.store, body.token, body.password);
      await startSession(services, http);
      return SIGNED_IN;
    },
  }),
  route({
    method: "POST",
    path: "/tokens",
    summary: "Make an API token",
    body: schemas.named,
    response: schemas.createdApiToken,
    async handle({ services, body }) {
      const created = await issueCredential(services.store, "token", body);
      return { ...describeToken(created), token: created.secret };
    },
  }),
  ...listAndRevoke("token", schemas.apiToken, describeToken),
  accessTokenRoute,
  route({
    method: "POST",
    path: "/applications",
    summary: "Make client credentials",
    body: schemas.named,
    response: schemas.createdApplication,
    handle: ({ services, body }) => createApplication(services, body.name),
  }),
  ...listAndRevoke("application", schemas.application, describeApplication),
];
