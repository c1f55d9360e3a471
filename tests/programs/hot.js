// A hot function under two callers, and time in a C library under a third.
const zlib = require("zlib");

function hot(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function repeat(work, milliseconds) {
  for (const end = Date.now() + milliseconds; Date.now() < end; ) work();
}

function computes() {
  return hot(3e6) + 1;
}

function compresses() {
  return zlib.deflateSync(require("fs").readFileSync(process.execPath).subarray(0, 1 << 20)).length;
}

repeat(computes, 400);
repeat(compresses, 200);
console.log(process.pid);
