// Package supervisor judges the system calls with which a confined command changes files, on Linux.
//
// Mounts protect only what exists, and do not say what they refused. So a seccomp filter hands each
// call that changes a file to Skein, which refuses it and notes the path, or else carries it out.
// A call that makes a name is never handed back to the kernel, since another thread of the command
// could change its path after the check.
package supervisor
