// Loaded into every child process. A parent that gets SIGKILL cannot stop its children, but its channel still closes.
process.on('disconnect', () => process.exit(1));
process.channel?.unref();
if (process.connected === false) process.exit(1);
