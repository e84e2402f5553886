//go:build linux && !amd64 && !arm64

package supervisor

// auditArch is 0 where the list of system calls has not been written, and Attach then fails.
const auditArch = 0

func olderCalls() []rule { return nil }

func modernize(call int32, a arguments) (int32, arguments) { return call, a }
