import {
  certificateSettings,
  choiceSetting,
  legacySslAs,
  lineSetting,
  lostLogSetting,
  serverSettings,
} from "@rowtide/core";
import { z } from "zod";

function isTimeZone(timeZone: string): boolean {
  try {
    return timeZone === "" || Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

const shape = z
  .object({
    ...serverSettings(50000),
    schemas: z
      .array(lineSetting("Schema"))
      .default([])
      .meta({ title: "Schemas", description: "With none, all but the system's." }),
    ssl_mode: z
      .object({
        mode: choiceSetting(["disabled", "verify_ca", "verify_identity"]).optional().meta({
          default: "disabled",
          title: "TLS mode",
          description: "Db2 offers TLS on a port of its own. verify_identity is the safest.",
        }),
        ca_certificate: certificateSettings.ca_certificate,
      })
      .transform((tls) => ({ ...tls, mode: tls.mode ?? (tls.ca_certificate?.trim() ? "verify_ca" : "disabled") }))
      .prefault({})
      .meta({ title: "TLS" }),
    replication_method: z
      .object({
        capture_schema: lineSetting("Capture schema", "The schema of IBMSNAP_REGISTER.")
          .toUpperCase()
          .default("ASNCDC"),
        capture_timeout_seconds: z.coerce.number().int().min(1).max(86_400).default(120).meta({
          title: "Capture timeout",
          description: "After how many seconds with no progress the capture agent counts as stopped.",
          advanced: true,
        }),
        server_time_zone: z
          .string()
          .trim()
          .refine(isTimeZone, "Give a time zone's name, such as Europe/Berlin")
          .optional()
          .meta({
            title: "Server time zone",
            description: "Db2 keeps commit times in local time. Without this, its present offset from UTC is used.",
            examples: ["Europe/Berlin"],
            advanced: true,
          }),
        invalid_cdc_cursor_position_behavior: lostLogSetting,
      })
      .prefault({})
      .meta({ title: "Replication" }),
  })
  .superRefine((settings, context) => {
    // IBM's driver has no escape for it, and would read what follows as another setting.
    for (const field of ["host", "database", "username", "password"] as const) {
      if (!/[;\0]/.test(settings[field] ?? "")) continue;
      context.addIssue({ code: "custom", path: [field], message: "Db2's driver cannot take a semicolon here" });
    }
  });

export type Db2Settings = z.infer<typeof shape>;

export const db2Settings: z.ZodType<Db2Settings> = z.preprocess(legacySslAs("verify_ca"), shape);
