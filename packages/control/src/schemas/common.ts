import { z } from "zod";

export const id = z.string().trim().toLowerCase().pipe(z.guid("Must be a UUID"));
export const name = z.string().trim().min(1, "A name is required").max(256);
export const instant = z.string().meta({ format: "date-time" });
export const epochSeconds = z.int().meta({ description: "Seconds since 1970." });

export function epochSecondsOf(time: Date): number {
  return Math.floor(time.getTime() / 1000);
}

/** A field of a response that a client may send back. It changes nothing. */
export const echoed = z.unknown().optional().meta({ readOnly: true });

export const pageQuery = z.strictObject({
  limit: z.coerce.number().int().min(1).max(1000).default(20),
  offset: z.coerce.number().int().min(0).max(1e9).default(0),
  // Airbyte's clients send these. There is one workspace, and what is deleted is gone.
  workspaceIds: z.string().optional(),
  includeDeleted: z.string().optional(),
});
export type PageQuery = z.output<typeof pageQuery>;

export interface Page<Item> {
  data: Item[];
  next: string | null;
  previous: string | null;
}

export function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ data: z.array(item), next: z.string().nullable(), previous: z.string().nullable() });
}

export const fault = z.object({ code: z.string(), message: z.string(), hint: z.string() });

export const problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.string(),
  hint: z.string(),
  errors: z.array(z.object({ path: z.array(z.string()), message: z.string() })).optional(),
  position: z.int().optional().meta({ description: "Where a view's SQL is at fault: an index into it, from 0." }),
  line: z.int().optional().meta({ description: "The same place, with `column`. Both count from 1." }),
  column: z.int().optional(),
});

export const checkResult = z.object({
  status: z.enum(["succeeded", "failed"]),
  findings: z.array(
    z.object({
      status: z.enum(["passed", "warning", "failed"]),
      code: z.string(),
      message: z.string(),
      hint: z.string().optional(),
      sql: z.string().optional(),
      setting: z.string().optional().meta({ description: "The option or command to copy, where it is no SQL." }),
      accept: z
        .object({ path: z.array(z.string()).readonly(), value: z.string() })
        .optional()
        .meta({ description: "A setting that would mend it, for the user to confirm, such as a server's host key." }),
    }),
  ),
});

export const health = z.object({ available: z.literal(true) });

export const workspace = z.object({
  workspaceId: z.string(),
  name: z.string(),
  dataResidency: z.literal("auto"),
  notifications: z.object({}),
});

export const demoStatus = z.object({ available: z.boolean(), connectionId: z.string().optional() });
export const demoStarted = z.object({ connectionId: z.string() });
