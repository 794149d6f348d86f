// What the `rowtide` command builds on. Unlike a program that embeds Rowtide, it has the process to itself.
export { parse, parseSource, syncOptions } from "./options.ts";
export { forgetProgress, release } from "./release.ts";
export { StateFile } from "./state-file.ts";
export { carryOut, databaseOf, type Work } from "./sync.ts";
