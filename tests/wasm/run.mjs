// Runs each `test_*` export of the module in a fresh instance, and fails if any traps.
//
//   node tests/wasm/run.mjs path/to/wasm_tests.wasm [FILTER]

import { readFileSync } from "node:fs";

const [path, filter = ""] = process.argv.slice(2);
const module = new WebAssembly.Module(readFileSync(path));

/** Returns why the export failed, or null if it returned. */
function failure(name) {
  let message = null;
  const report_panic = (start, length) => {
    message = Buffer.from(exports.memory.buffer, start >>> 0, length).toString();
  };
  const { exports } = new WebAssembly.Instance(module, { runner: { report_panic } });
  try {
    exports[name]();
    return null;
  } catch (trap) {
    return message ?? trap.stack;
  }
}

if (!failure("fails_on_purpose")?.includes("on purpose")) {
  throw new Error("a failed assertion went unnoticed");
}

const tests = WebAssembly.Module.exports(module)
  .map(({ name }) => name)
  .filter((name) => name.startsWith("test_") && name.includes(filter));
if (tests.length === 0) throw new Error(`no test matches "${filter}"`);

for (const name of tests) {
  const why = failure(name);
  console.log(`${name} ... ${why === null ? "ok" : `FAILED\n${why}`}`);
  if (why !== null) process.exitCode = 1;
}
