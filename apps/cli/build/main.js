// Writes dist/: the command, the library that `import "rowtide"` gives, the pages, and the JSON Schema of rowtide.yaml.
import { execFileSync } from "node:child_process";
import { chmod, cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { bundle } from "./bundle.js";
import { licenceNotices } from "./licences.js";

process.chdir(join(import.meta.dirname, "../../.."));

await rm("dist", { recursive: true, force: true });
await cp("apps/web/out", "dist/web", { recursive: true });
await cp("packages/library/src/api.ts", "dist/index.d.ts");
const modules = await bundle({ rowtide: "apps/cli/src/main.ts", index: "packages/library/src/index.ts" }, "dist");
await chmod("dist/rowtide.js", 0o755);
await writeFile("dist/rowtide.schema.json", execFileSync(process.execPath, ["dist/rowtide.js", "schema"]));
await writeFile("dist/THIRD-PARTY-LICENSES.txt", licenceNotices(Object.values(modules).flat()));
// For the tests of what a command loads. It is not packed.
await writeFile("dist/.modules.json", JSON.stringify(modules));
