waste_test(chat waste_chat)
