// Runs the conformance suite's command. The suite imports fs.globSync, which
// Node has only from version 22 on and which no Tasks scenario calls.
import fs from "node:fs";
import { register } from "node:module";

if (!("globSync" in fs)) {
  register("./older-node.js", import.meta.url);
}
await import(import.meta.resolve("@modelcontextprotocol/conformance/dist/index.js"));
