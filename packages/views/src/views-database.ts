import type { Destination, RunContext, TableName } from "@rowtide/core";
import { destinationWriting } from "@rowtide/destinations/postgres";
import { type PostgresConnection, type ServerSettings, withConnection } from "@rowtide/postgres";
import { ensureCatalog, readStatuses, VIEW_SETTINGS } from "./database/catalog.ts";
import { InputWriter } from "./database/input-writer.ts";
import { dropInputs, dropView, keep } from "./database/keeping.ts";
import type { InputLayout, Preview, Sampler, ViewDefinition, ViewShape, ViewStatus } from "./definition.ts";
import { inputSchema } from "./names.ts";

const SETTINGS = {
  ...VIEW_SETTINGS,
  default_transaction_isolation: "read committed",
  // A build whose worker has died would otherwise run on, and keep the next one from starting.
  client_connection_check_interval: "1s",
};

/** The PostgreSQL database that holds the mirrors of views' inputs, and their results. The parser is loaded on first use. */
export class ViewsDatabase {
  readonly server: ServerSettings;

  constructor(server: ServerSettings) {
    this.server = server;
  }

  /** Throws a ViewSqlError for a view that cannot be kept. `layouts` are in the order of its inputs. */
  describe(definition: ViewDefinition, layouts: readonly InputLayout[]): Promise<ViewShape> {
    return this.leavingNothing(async (database) => {
      const { describe } = await import("./database/analysis.ts");
      return (await describe(database, definition, layouts)).shape;
    });
  }

  /** Its first rows, from the inputs' mirrors, or from a sample of those that have none. */
  preview(definition: ViewDefinition, layouts: readonly InputLayout[], sampler: Sampler): Promise<Preview> {
    return this.leavingNothing(async (database) => {
      const { preview } = await import("./database/preview.ts");
      return preview(database, definition, layouts, sampler);
    });
  }

  /**
   * Builds the view if its inputs are current and it is new, edited or waiting. A paused one is tried again with
   * back-off, or at once with `now`. If another worker is building it, this returns at once.
   */
  keep(
    definition: ViewDefinition,
    { signal, now = false }: Partial<RunContext> & { readonly now?: boolean } = {},
  ): Promise<ViewStatus> {
    return this.using(async (database) => {
      await keep(database, definition, now);
      const [status] = await readStatuses(database, definition.id);
      return status ?? { id: definition.id, state: "waiting", shape: null, fault: null };
    }, signal);
  }

  statuses(): Promise<ViewStatus[]> {
    return this.using(readStatuses);
  }

  /** Removes its tables, functions and role. */
  drop(id: string): Promise<void> {
    return this.using((database) => dropView(database, id));
  }

  /** Where a source's feed writes plain mirrors, each under its `inputTableName`. */
  inputDestination(sourceId: string): Destination {
    const settings = { ...this.server, schema: inputSchema(sourceId), cdc_deletion_mode: "Hard delete" } as const;
    const destination = destinationWriting(settings, InputWriter);
    const begin: Destination["begin"] = async (connectionId, context) => {
      await withConnection(this.server, context, ensureCatalog);
      return destination.begin(connectionId, context);
    };
    return { ...destination, begin, nameInLogs: "the views database" };
  }

  /** Drops the source's other mirrors. With none still used, its feed's checkpoint goes too. */
  dropInputs(sourceId: string, stillUsed: readonly TableName[]): Promise<void> {
    return this.using((database) => dropInputs(database, sourceId, stillUsed));
  }

  private using<Result>(use: (database: PostgresConnection) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return withConnection(this.server, { signal, settings: SETTINGS }, async (database) => {
      await ensureCatalog(database);
      return use(database);
    });
  }

  /** The transaction is rolled back as the session ends. */
  private leavingNothing<Result>(use: (database: PostgresConnection) => Promise<Result>): Promise<Result> {
    return this.using((database) => database.run("BEGIN").then(() => use(database)));
  }
}
