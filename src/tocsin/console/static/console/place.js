// Where the user is. It is kept in the address, after the #, so a reload or a link gives the same view.
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));
export const link = (values) => `#${query(values)}`;
export const remember = (changes) => history.replaceState(null, "", link({ ...place(), ...changes }));
export const redraw = () => dispatchEvent(new Event("redraw"));

export function go(changes) {
  remember(changes);
  redraw();
}
