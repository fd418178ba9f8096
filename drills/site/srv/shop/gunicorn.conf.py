threads = 64
control_socket_disable = True
