import { z } from "zod";
import { instant, name } from "./common.ts";

export const session = z.object({ signedIn: z.boolean(), setupRequired: z.boolean() });
export const signIn = z.strictObject({ password: z.string().max(1024) });
export const setup = z.strictObject({
  token: z.string().trim(),
  password: z.string().min(8, "Use at least 8 characters").max(1024),
});

export const named = z.strictObject({ name });

export const apiToken = z.object({ tokenId: z.string(), name: z.string(), createdAt: instant });
export const createdApiToken = apiToken.extend({ token: z.string().meta({ description: "Shown only here." }) });

export const application = z.object({
  applicationId: z.string(),
  name: z.string(),
  clientId: z.string(),
  createdAt: instant,
});
export const createdApplication = application.extend({
  clientSecret: z.string().meta({ description: "Shown only here." }),
});

// OAuth has a server ignore the parameters that it does not know.
export const accessTokenRequest = z.object({
  client_id: z.string().trim().toLowerCase(),
  client_secret: z.string().trim(),
  grant_type: z.literal("client_credentials").optional(),
});
export const accessToken = z.object({ access_token: z.string(), token_type: z.literal("Bearer"), expires_in: z.int() });
