// Reads an answer that is JSON, a NUL and then the numbers of src/viewer/varint.h.

export class Varints {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  next() {
    let byte = this.bytes[this.at++];
    let number = byte & 0x7f;
    for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
      byte = this.bytes[this.at++];
      number += (byte & 0x7f) * scale;
    }
    return number;
  }

  nextSigned() {
    const isNegative = this.bytes[this.at] & 1;
    const zigzag = this.next();
    return isNegative ? -(zigzag + 1) / 2 : zigzag / 2;
  }
}

/** @param {Response} response */
export async function splitAnswer(response) {
  const bytes = new Uint8Array(await response.arrayBuffer());
  const headEnd = bytes.indexOf(0);
  const head = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headEnd)));
  return { head, bytes: bytes.subarray(headEnd + 1) };
}
