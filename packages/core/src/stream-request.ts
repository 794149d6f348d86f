import { z } from "zod";
import { choiceSetting } from "./settings.ts";
import { type StreamSettings, SYNC_MODES } from "./streams.ts";
import { mapperSchema, outboxSchema } from "./transforms.ts";

/** A stream as a user gives it, with the defaults still open. */
export interface StreamRequest extends Partial<StreamSettings> {
  readonly name: string;
}

const columnPath = z.array(z.string()).length(1, "Give one column's name; nested fields are not supported");

/** A stream in the shape of Airbyte's API. */
export const streamRequestSchema = z.strictObject({
  name: z.string().min(1),
  namespace: z.string().optional(),
  syncMode: choiceSetting(SYNC_MODES).optional(),
  cursorField: z
    .array(z.string())
    .max(1, "Give one column's name; nested and composite cursors are not supported")
    .optional()
    .meta({ description: "On a source without CDC, the column by which an incremental stream finds new rows." }),
  primaryKey: z.array(columnPath).optional(),
  selectedFields: z.array(z.strictObject({ fieldPath: columnPath })).optional(),
  destinationObjectName: z.string().trim().max(256).optional(),
  initialCopy: z
    .boolean()
    .optional()
    .meta({ description: "False starts at the present, without the table's rows. Default: true, but for an outbox." }),
  adopt: z
    .boolean()
    .optional()
    .meta({ description: "True takes over a table that exists, by verifying and repairing it in place." }),
  mappers: z.array(mapperSchema).max(2000).optional(),
  outbox: outboxSchema.optional().meta({ description: "Sends each inserted row as the message that it describes." }),
  includeFiles: z.literal(false, "includeFiles: true is not supported").optional(),
});

export function toStreamRequest(request: z.output<typeof streamRequestSchema>): StreamRequest {
  const listed = <Item>(items: Item[] | undefined): Item[] | undefined => (items?.length ? items : undefined);
  return {
    name: request.name,
    namespace: request.namespace,
    syncMode: request.syncMode,
    cursorField: request.cursorField?.[0] || undefined,
    primaryKey: listed(request.primaryKey?.flat()),
    selectedFields: listed(request.selectedFields?.flatMap(({ fieldPath }) => fieldPath)),
    destinationObjectName: request.destinationObjectName || undefined,
    initialCopy: request.initialCopy,
    adopt: request.adopt || undefined,
    mappers: listed(request.mappers),
    outbox: request.outbox,
  };
}
