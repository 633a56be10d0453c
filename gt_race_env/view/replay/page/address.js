// The address names the followed car and, while paused, the frame: page.html#t=83.5&car=4

const ADDRESS_INTERVAL = 125; // ms; browsers refuse a page that rewrites its address much more often
const carsByKey = new Map(Object.entries(description.carsByKey));

/** The car and frame that the address names, if any, and what is wrong with it. */
function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [name, text] = [address.get("car"), address.get("t")];
  const time = Number(text);
  const isRecorded = firstTime - step <= time && time <= lastTime + step;
  const complaints = [
    name && !carsByKey.has(name) && `There is no car “${name}” in this race.`,
    text && !isRecorded && `There is no time “${text}” in this race, which runs from ${inSeconds(firstTime, 1)} to ${inSeconds(lastTime, 1)}.`,
  ];
  return { car: carsByKey.get(name), frame: text ? frameNear(time || 0) : null, complaint: complaints.filter(Boolean).join(" ") };
}

let wantedAddress, addressTimer;

function writeAddress({ playing, position, followed }) {
  wantedAddress = `#${playing ? "" : `t=${Number(timeOf(position).toFixed(3))}&`}car=${followed}`;
  const rewrite = () => {
    addressTimer = null;
    if (location.hash === wantedAddress) return;
    history.replaceState(null, "", wantedAddress);
    addressTimer = setTimeout(rewrite, ADDRESS_INTERVAL);
  };
  if (!addressTimer) rewrite();
}
