// node perfetto_query.js VIEWER TRACE SQL...
//
// Imports TRACE with the trace processor of the Perfetto UI in the folder VIEWER, and prints as JSON the rows of each
// query. A number is printed as a string if JavaScript could not hold it.
'use strict';

const fs = require('fs');
const path = require('path');
const vm = require('vm');

// The numbers of Perfetto's trace_processor.proto.
const STREAM_MESSAGE = 1;
const RPC = {sequence: 1, request: 2, appendData: 101, queryArguments: 103, appendResult: 201, queryResult: 203};
const METHOD = {append: 1, finalize: 2, query: 3};
const SQL_OF_QUERY = 1;
const RESULT = {columnNames: 1, error: 2, batch: 3};
const BATCH = {cellTypes: 1, integers: 2, doubles: 3, strings: 5};
const CELL = {integer: 2, double: 3, string: 4};
const WIRE = {varint: 0, fixed64: 1, bytes: 2};
const PIECE_BYTES = 16 << 20;

function varint(number) {
  const bytes = [];
  for (; number > 127; number >>>= 7) bytes.push(number & 127 | 128);
  return Buffer.from([...bytes, number]);
}

const numberField = (field, number) => Buffer.concat([varint(field << 3 | WIRE.varint), varint(number)]);
const bytesField = (field, bytes) => Buffer.concat([varint(field << 3 | WIRE.bytes), varint(bytes.length), bytes]);

class Cursor {
  constructor(bytes) {
    this.bytes = bytes;
    this.offset = 0;
  }

  varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      const byte = this.bytes[this.offset++];
      value |= BigInt(byte & 127) << shift;
      if (!(byte & 128)) return value;
    }
  }

  take(count) {
    return this.bytes.subarray(this.offset, this.offset += count);
  }
}

// Gives a function from a field's number to all of its values.
function decode(bytes) {
  const fields = {};
  for (const cursor = new Cursor(bytes); cursor.offset < bytes.length;) {
    const tag = Number(cursor.varint());
    const wire = tag & 7;
    const values = fields[tag >> 3] ??= [];
    if (wire === WIRE.varint) values.push(cursor.varint());
    else if (wire === WIRE.bytes) values.push(cursor.take(Number(cursor.varint())));
    else values.push(cursor.take(wire === WIRE.fixed64 ? 8 : 4));
  }
  return field => fields[field] ?? [];
}

function checked(result) {
  const error = Buffer.concat(result(RESULT.error)).toString();
  if (error) throw new Error(error);
  return result;
}

function cellsOf(batch) {
  const integers = new Cursor(Buffer.concat(batch(BATCH.integers)));
  const doubles = new Cursor(Buffer.concat(batch(BATCH.doubles)));
  const strings = Buffer.concat(batch(BATCH.strings)).toString().split('\0').values();
  return [...Buffer.concat(batch(BATCH.cellTypes))].map(type => {
    if (type === CELL.double) return doubles.take(8).readDoubleLE();
    if (type === CELL.string) return strings.next().value;
    if (type !== CELL.integer) return null;
    const integer = BigInt.asIntN(64, integers.varint());
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : String(integer);
  });
}

// The engine expects to be a web worker. Gives a function that makes one call of it.
async function startEngine(viewer) {
  Object.assign(globalThis, {self: globalThis, importScripts() {}, location: {href: 'file:///'}});
  globalThis.XMLHttpRequest = class {
    open(method, address) {
      this.response = fs.readFileSync(path.join(viewer, path.basename(address)));
    }
    send() {}
  };
  console.log = console.error;
  vm.runInThisContext(fs.readFileSync(path.join(viewer, 'engine_bundle.js'), 'utf8'));
  await new Promise(resolve => setTimeout(resolve));

  const replies = [];
  const port = {postMessage: bytes => replies.push(Buffer.from(bytes))};
  globalThis.onmessage({data: port});
  let sequence = 0;
  return (method, ...fields) => {
    const call = Buffer.concat([numberField(RPC.sequence, sequence++), numberField(RPC.request, method), ...fields]);
    port.onmessage({data: bytesField(STREAM_MESSAGE, call)});
    return decode(Buffer.concat(replies.splice(0)))(STREAM_MESSAGE).map(decode);
  };
}

function query(call, sql) {
  const replies = call(METHOD.query, bytesField(RPC.queryArguments, bytesField(SQL_OF_QUERY, Buffer.from(sql))));
  const results = replies.flatMap(reply => reply(RPC.queryResult)).map(decode).map(checked);
  const width = results[0](RESULT.columnNames).length;
  const cells = results.flatMap(result => result(RESULT.batch)).map(decode).flatMap(cellsOf);
  return Array.from({length: cells.length / width}, (_, row) => cells.slice(row * width, (row + 1) * width));
}

async function main(viewer, tracePath, ...queries) {
  const call = await startEngine(viewer);
  const trace = fs.readFileSync(tracePath);
  for (let offset = 0; offset < trace.length; offset += PIECE_BYTES) {
    const [reply] = call(METHOD.append, bytesField(RPC.appendData, trace.subarray(offset, offset + PIECE_BYTES)));
    reply(RPC.appendResult).map(decode).forEach(checked);
  }
  call(METHOD.finalize);
  process.stdout.write(JSON.stringify(queries.map(sql => query(call, sql))) + '\n');
}

main(...process.argv.slice(2)).catch(error => {
  console.error(error.message);
  process.exitCode = 1;
});
