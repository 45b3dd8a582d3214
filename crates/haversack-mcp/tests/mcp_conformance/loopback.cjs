// The suite's mock servers name no host, and so would listen on every interface.
const { Server } = require("node:net");

/**
 * @param {number} port
 * @param {...unknown} rest
 * @returns {import("node:net").Server}
 */
Server.prototype.listen = function (port, ...rest) {
  const callbacks = rest.filter((argument) => typeof argument === "function");
  // With `_listen2` the address is known on return, as it is for a port alone.
  callbacks.forEach((callback) => this.once("listening", callback));
  this._listen2("127.0.0.1", port, 4);
  return this;
};
