// Compares WasmHeap with dlmalloc: time, memory and code size.
//
//   node benches/wasm/run.mjs [--build-only | --no-build]

import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const here = fileURLToPath(new URL(".", import.meta.url));
const target = "wasm32-unknown-unknown";
const heaps = [["ours"], []];
const path = (profile, features) => `${here}target/${[profile, ...features].join("-")}.wasm`;

function build(profile, features) {
  const options = ["--target", target, "--target-dir", "target", "--profile", profile];
  execFileSync("cargo", ["build", ...options, "--features", features.join()], {
    cwd: here,
    stdio: "inherit",
  });
  copyFileSync(`${here}target/${target}/${profile}/wasm_heaps.wasm`, path(profile, features));
}

/** The fastest call of `row` in each instance, in milliseconds. They take turns. */
function race(instances, row) {
  const best = instances.map(() => Infinity);
  for (const deadline = performance.now() + 400; performance.now() < deadline; ) {
    const results = instances.map(({ exports }, index) => {
      const start = performance.now();
      const result = exports[row]();
      best[index] = Math.min(best[index], performance.now() - start);
      return result;
    });
    if (results[0] !== results[1]) throw new Error(`${row}: the results differ: ${results}`);
  }
  return best;
}

function compare() {
  const modules = heaps.map(
    (heap) => new WebAssembly.Module(readFileSync(path("release", [...heap, "workloads"]))),
  );
  const rows = WebAssembly.Module.exports(modules[0]).filter(({ kind }) => kind === "function");
  const pair = ([ours, theirs], show) =>
    `${show(ours)} | ${show(theirs)} (${(theirs / ours).toFixed(2)}×)`;

  console.log("| | WasmHeap | dlmalloc | Memory, WasmHeap | Memory, dlmalloc |");
  console.log("| --- | --: | --: | --: | --: |");
  for (const { name } of rows) {
    const instances = modules.map((module) => new WebAssembly.Instance(module));
    const times = pair(race(instances, name), (time) => `${time.toFixed(2)} ms`);
    const memory = instances.map(({ exports }) => exports.memory.buffer.byteLength / 2 ** 20);
    console.log(`| ${name} | ${times} | ${pair(memory, (size) => `${size.toFixed(1)} MiB`)} |`);
  }
  for (const [profile, level] of [["release", "3"], ["small", "z"]]) {
    const sizes = heaps.map((heap) => readFileSync(path(profile, heap)).length);
    console.log(`| module size, opt-level ${level} | ${pair(sizes, (size) => `${size} B`)} | | |`);
  }
}

if (!process.argv.includes("--no-build")) {
  for (const heap of heaps) {
    build("release", [...heap, "workloads"]);
    build("release", heap);
    build("small", heap);
  }
}
if (!process.argv.includes("--build-only")) compare();
