import { Command } from "commander";
import { description, version } from "../../../package.json";
import { createApplication, resetPassword } from "./commands/admin.ts";
import { start } from "./commands/start.ts";
import { web } from "./commands/web.ts";
import { worker } from "./commands/worker.ts";
import { runCommand } from "./lifetime.ts";

const VARIABLES = `
Environment:
  PORT, ROWTIDE_HOST   where to listen (8000, 127.0.0.1)
  ROWTIDE_HOME         private cluster, key and local files (~/.rowtide; for root /var/lib/rowtide)
  ROWTIDE_LOCAL_ROOT   where file destinations live ($ROWTIDE_HOME/local)
  ROWTIDE_API_TOKEN    a bearer token for automation
  ROWTIDE_SECRET_KEY   encrypts stored credentials (made on first start)
  DATABASE_URL         an outside PostgreSQL in place of the private cluster
  REDIS_URL            an outside Redis for the queue, in place of PostgreSQL`;

const program = new Command("rowtide")
  .description(description)
  .version(version)
  .showHelpAfterError("Run `rowtide --help` for the commands and their options.")
  .addHelpText("afterAll", VARIABLES);

program
  .command("start")
  .description("serve the web app and the API, and run a worker")
  .option("--demo", "also sync a small shop that keeps changing to DuckDB")
  .action((options: { demo?: boolean }) => runCommand((lifetime) => start(lifetime, options)));
program
  .command("web")
  .description("serve the web app and the API alone (needs DATABASE_URL)")
  .action(() => runCommand(web));
program
  .command("worker")
  .description("run jobs alone (needs DATABASE_URL)")
  .action(() => runCommand(worker));
program
  .command("reset-password")
  .description("print a one-time link that sets a new admin password")
  .action(() => runCommand(resetPassword));
program
  .command("create-application")
  .description("make client credentials for the API, and print them once")
  .argument("<name>", "what will use them, such as airflow")
  .action((name: string) => runCommand((lifetime) => createApplication(lifetime, name)));

await program.parseAsync();
