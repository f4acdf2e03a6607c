; site 0, line 1: shl i32: shift-overflow, shift-amount
; site 2, line 2: shr u32: shift-amount

define dso_local i32 @left(i32 noundef %a, i32 noundef %n) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = load i8, ptr %0, align 1
  %2 = add i8 %1, 1
  %3 = icmp eq i8 %2, 0
  %4 = zext i1 %3 to i8
  %5 = add i8 %2, %4
  store i8 %5, ptr %0, align 1
  %context = load i32, ptr @brink.context, align 4
  %6 = load ptr, ptr @brink.module, align 8
  %7 = load i8, ptr %6, align 1
  %8 = and i32 %n, 31
  %9 = lshr i32 2147483647, %8
  %10 = icmp ugt i32 %a, %9
  %11 = icmp ugt i32 %n, 31
  %12 = icmp ult i8 %7, -128
  %13 = and i1 %10, %12
  %14 = and i8 %7, 127
  %15 = or i1 %11, %13
  %16 = zext i1 %15 to i8
  %17 = add i8 %14, %16
  %18 = icmp ugt i8 %17, 1
  br i1 %18, label %19, label %brink.site.0.exit
19:
  %20 = zext i32 %a to i64
  %21 = zext i32 %n to i64
  call preserve_mostcc void @brink.slow.2x64(i32 0, i32 %context, i64 %20, i64 %21)
  br label %brink.site.0.exit
brink.site.0.exit:
  %shl = shl i32 %a, %n
  ret i32 %shl
}

define dso_local i32 @right(i32 noundef %a, i32 noundef %n) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = getelementptr i8, ptr %0, i64 1
  %2 = load i8, ptr %1, align 1
  %3 = add i8 %2, 1
  %4 = icmp eq i8 %3, 0
  %5 = zext i1 %4 to i8
  %6 = add i8 %3, %5
  store i8 %6, ptr %1, align 1
  %context = load i32, ptr @brink.context, align 4
  %7 = load ptr, ptr @brink.module, align 8
  %8 = getelementptr i8, ptr %7, i64 2
  %9 = load i8, ptr %8, align 1
  %10 = icmp ugt i32 %n, 31
  %11 = zext i1 %10 to i8
  %12 = add i8 %9, %11
  %13 = icmp ugt i8 %12, 1
  br i1 %13, label %14, label %brink.site.2.exit
14:
  %15 = zext i32 %a to i64
  %16 = zext i32 %n to i64
  call preserve_mostcc void @brink.slow.2x64(i32 2, i32 %context, i64 %15, i64 %16)
  br label %brink.site.2.exit
brink.site.2.exit:
  %shr = lshr i32 %a, %n
  ret i32 %shr
}
