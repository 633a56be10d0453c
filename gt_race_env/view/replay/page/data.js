// Reading what save_page put in the page. recording/packing.py describes the tables.

const byId = (id) => document.getElementById(id);
const description = JSON.parse(byId("description").textContent);
const { circuit, entrants, look } = description;

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const packed = await inflate(byId("tables").textContent);

/** One column of a table, unpacked when it is first wanted. */
function column(table, index) {
  table.unpacked ??= [];
  if (table.unpacked[index]) return table.unpacked[index];
  const values = new Float64Array(table.rows);
  const plane = table.rows * table.columns;
  const resolution = table.resolutions[index % table.resolutions.length];
  for (let row = 0, at = table.at + index * table.rows, total = 0; row < table.rows; row++, at++) {
    const folded = packed[at] | (packed[at + plane] << 8) | (packed[at + 2 * plane] << 16) | (packed[at + 3 * plane] << 24);
    total += (folded >>> 1) ^ -(folded & 1);
    values[row] = total * resolution;
  }
  return (table.unpacked[index] = values);
}

/** One column of a table of float32, which is stored as it is. */
const floatColumn = ({ at, rows }, index) => new Float32Array(packed.buffer, at + 4 * rows * index, rows);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const wrap = (value, period) => ((value % period) + period) % period;

/** Where `value` falls among rising `values`: a row, plus the share of the way to the next. */
function positionAmong(values, value) {
  let low = 0;
  for (let high = values.length - 1; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low + clamp((value - values[low]) / (values[low + 1] - values[low]) || 0, 0, 1);
}
