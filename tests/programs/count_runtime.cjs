// Makes garbage in hot code on two threads, and then has that code deoptimized.
const { Worker, isMainThread, parentPort } = require("worker_threads");

const grow = (depth, leaf) =>
  depth ? { left: grow(depth - 1, leaf), right: grow(depth - 1, leaf) } : { leaf };
const sum = (tree) => (tree.left ? sum(tree.left) + sum(tree.right) : tree.leaf);

function work() {
  let total = 0;
  for (let round = 0; round < 150; round++) total += sum(grow(12, round < 100 ? round : 0.5));
  return total + sum(grow(2, "a")).replace(/a{2}/g, "b");
}

if (isMainThread) {
  new Worker(__filename).on("message", (result) => console.log("worker", result));
  console.log("main", work());
} else {
  parentPort.postMessage(work());
}
