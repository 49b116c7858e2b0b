"""What each kind of device needs, and compiling for one."""
