#!/usr/bin/env node
// Each command is loaded when it is called, so that none waits for, or keeps in memory, what only another needs.
import { Command, InvalidArgumentError } from "commander";
import { description, version } from "../../../package.json";
import type { Lifetime } from "./lifetime.ts";
import type { Invocation, Outcome } from "./terminal/invoke.ts";

const MISUSE = 2;
const VARIABLES = `
Environment:
  PORT, ROWTIDE_HOST   where to listen (8000, 127.0.0.1)
  ROWTIDE_URL          the server that apply, export, sync, verify, repair and status talk to
  ROWTIDE_HOME         private cluster, key and local files (~/.rowtide; for root /var/lib/rowtide)
  ROWTIDE_LOCAL_ROOT   where a server's file destinations live ($ROWTIDE_HOME/local)
  ROWTIDE_API_TOKEN    a bearer token for automation, which those commands send
  ROWTIDE_SECRET_KEY   encrypts stored credentials (made on first start)
  DATABASE_URL         an outside PostgreSQL in place of the private cluster
  ROWTIDE_VIEWS_URL    an outside PostgreSQL for views, also those of run
  REDIS_URL            an outside Redis for the queue, in place of PostgreSQL

Exit codes:
  0 done; 1 failed; 2 a mistake in the command or the file; 3 rows differ, or a connection is in trouble;
  130 stopped by Ctrl-C before the end`;

const program = new Command("rowtide")
  .description(description)
  .version(version)
  .showHelpAfterError("Run `rowtide --help` for the commands.")
  .exitOverride(({ exitCode }) => process.exit(exitCode && MISUSE))
  .addHelpText("afterAll", VARIABLES);

async function serve(command: (lifetime: Lifetime) => Promise<void>): Promise<never> {
  return (await import("./lifetime.ts")).runCommand(command);
}

async function finish(
  { json = false }: { json?: boolean },
  command: (invocation: Invocation) => Promise<Outcome>,
): Promise<never> {
  return (await import("./terminal/invoke.ts")).invoke(json, command);
}

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function names(value: string, earlier: string[] = []): string[] {
  const given = value.split(",").flatMap((name) => name.trim() || []);
  if (given.length > 0) return [...earlier, ...given];
  throw new InvalidArgumentError("Give a table's name.");
}

function seconds(value: string): number {
  if (Number(value) > 0) return Number(value);
  throw new InvalidArgumentError("Give a number of seconds.");
}

function define(name: string, about: string, ...uses: ("server" | "job" | "local")[]): Command {
  const command = program.command(name).description(about).option("--json", "print the result as JSON");
  if (uses.includes("server")) command.option("--server <url>", "the server's address, in place of ROWTIDE_URL");
  if (uses.includes("job"))
    command.option("--timeout <seconds>", "stop waiting for the server's job after this long", seconds);
  if (!uses.includes("local")) return command;
  return command
    .option("-c, --connection <name>", "only this connection of the file; may be repeated", repeated)
    .option("--state <folder>", "where runs keep their state (.rowtide/runs, beside the file)");
}

const TABLES = ["-t, --table <names>", "with URLs: only these tables, with commas between them", names] as const;
const VERBOSE = ["-v, --verbose", "also print what each step does"] as const;

program.commandsGroup("With no server:");
define("run", "sync a rowtide.yaml, or copy a source to a destination", "local")
  .argument("[file-or-source]", "a rowtide.yaml (the default), or a URL such as postgres://user:password@host/database")
  .argument("[destination]", "a file such as shop.duckdb, a folder for JSON lines, or a URL")
  .option("-f, --follow", "stay on, and pass changes on as they come")
  .option("--refresh", "copy every table again first")
  .option(...TABLES)
  .option(...VERBOSE)
  .action((first, second, options) =>
    finish(options, async (call) => (await import("./commands/run.ts")).run(call, { ...options, first, second })),
  );
define("drop", "remove the replication slots that run has left; what was synced stays", "local")
  .argument("[file-or-source]", "as for run")
  .argument("[destination]", "as for run")
  .action((first, second, options) =>
    finish(options, async (call) => (await import("./commands/drop.ts")).drop(call, { ...options, first, second })),
  );
program
  .command("schema")
  .description("print the JSON Schema of rowtide.yaml, for editors")
  .action(() => finish({ json: true }, async () => ({ result: (await import("./project/schema.ts")).fileSchema() })));

program.commandsGroup("With a server:");
define("apply", "make the server match a rowtide.yaml", "server")
  .argument("[file]", "the file", "rowtide.yaml")
  .option("--dry-run", "check it and show the changes, without making them")
  .option("--prune", "also delete what the file does not have")
  .action((file, options) =>
    finish(options, async (call) => (await import("./commands/apply.ts")).apply(call, { ...options, file })),
  );
define("export", "print the server's set-up as a rowtide.yaml, with variables for its secrets", "server").action(
  (options) => finish(options, async (call) => (await import("./commands/export.ts")).exportCatalog(call, options)),
);
define("sync", "start a sync", "server", "job")
  .argument("[connection...]", "names or ids (default: all that are active)")
  .option("-w, --wait", "wait for it to end, and fail if it does")
  .option("--refresh", "copy every table again, as after LOG_LOST")
  .action((names, options) =>
    finish(options, async (call) =>
      (await import("./commands/jobs.ts")).startJobs(call, options.refresh ? "refresh" : "sync", { ...options, names }),
    ),
  );
define("status", "show how the connections are doing", "server")
  .argument("[connection...]", "names or ids (default: all)")
  .action((names, options) =>
    finish(options, async (call) => (await import("./commands/status.ts")).status(call, { ...options, names })),
  );

program.commandsGroup("With or without a server:");
for (const [type, about] of [
  ["verify", "compare mirrors with their source, and list the rows that differ"],
  ["repair", "the same, and mend those rows"],
] as const) {
  define(type, about, "server", "job", "local")
    .argument("[connection...]", "a server's connections (default: all that are active), or what run was given")
    .option("-s, --stream <names>", "only these of a connection's tables, with commas between them", names)
    .option("-w, --wait", "it always does")
    .option(...TABLES)
    .option(...VERBOSE)
    .action((names, options) =>
      finish(options, async (call) => (await import("./commands/verify.ts")).verify(call, type, { ...options, names })),
    );
}

program.commandsGroup("The server itself:");
program
  .command("start")
  .description("serve the web app and the API, and run a worker")
  .option("--demo", "also sync a small shop that keeps changing to DuckDB")
  .action(async (options: { demo?: boolean }) => {
    const { start } = await import("./commands/start.ts");
    await serve((lifetime) => start(lifetime, options));
  });
program
  .command("web")
  .description("serve the web app and the API alone (needs DATABASE_URL)")
  .action(async () => serve((await import("./commands/web.ts")).web));
program
  .command("worker")
  .description("run jobs alone (needs DATABASE_URL); SIGTERM lets them finish first")
  .action(async () => serve((await import("./commands/worker.ts")).worker));
program
  .command("reset-password")
  .description("print a one-time link that sets a new admin password")
  .action(async () => serve((await import("./commands/admin.ts")).resetPassword));
program
  .command("create-application")
  .description("make client credentials for the API, and print them once")
  .argument("<name>", "what will use them, such as airflow")
  .action(async (name: string) => {
    const { createApplication } = await import("./commands/admin.ts");
    await serve((lifetime) => createApplication(lifetime, name));
  });
program
  .command("backup")
  .description("write the store to a file, also while Rowtide runs")
  .argument("[file]", "default: a new one under backups/ in the home")
  .action(async (file?: string) => {
    const { backUp } = await import("./commands/admin.ts");
    await serve((lifetime) => backUp(lifetime, file));
  });
program
  .command("restore")
  .description("load a back-up of the store into a home or database that has none")
  .argument("<file>", "what `rowtide backup` or a migration wrote")
  .action(async (file: string) => {
    const { restore } = await import("./commands/admin.ts");
    await serve((lifetime) => restore(lifetime, file));
  });

for (const command of program.commands)
  command.showHelpAfterError(`Run \`rowtide ${command.name()} --help\` for its options and variables.`);

await program.parseAsync();
