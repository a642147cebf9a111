"""We reach OpenClaw through its plugin API. The shim itself is JavaScript, in shim/."""
