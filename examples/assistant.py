from reflection_guard import Guard

with Guard() as guard:  # or Guard.connect(), to share a running daemon
    guard.reply("monday", "The report is ready — enjoy.")
    guard.turn("monday", "I told you, no em dashes.", owner=True)
    guard.wait()  # only for this example: learning happens behind the calls

    print(guard.turn("tuesday", "Draft the newsletter.", owner=True))
    print(guard.tool("tuesday", "shell", {"command": "ls"}).action)
    print(guard.reply("tuesday", "Here it is.").action)
