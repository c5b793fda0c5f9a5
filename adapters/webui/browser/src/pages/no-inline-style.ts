/** Stands in for the package react-style-singleton: see build.js. */
export const styleSingleton = () => () => null;
