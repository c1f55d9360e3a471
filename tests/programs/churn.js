// Functions that are compiled, run once and collected. Number N has 10,000 + N bytes allocated.
const vm = require("vm");

function churn() {
  for (let number = 0; number < 300; number++) {
    const source = `(function made_${number}() { return Buffer.allocUnsafeSlow(${10000 + number}); })`;
    vm.runInThisContext(source)();
    if (number % 10 == 0) gc();
  }
}

if (process.argv[2] == "on_request") {
  console.log("ready");
  process.stdin.once("data", () => {
    churn();
    console.log("done");
  });
} else {
  churn();
  console.log(process.pid);
}
